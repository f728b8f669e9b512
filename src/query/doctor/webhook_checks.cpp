// Whether the API server calls the webhook: for the right objects, at the right moment, and with success.

#include <algorithm>

#include "core/base/text.h"
#include "query/doctor/examination.h"

namespace vmfit::doctor {
namespace {

/// vmfit and cert-manager renew with a third of the lifetime left.
constexpr int kOverdueFraction = 4;
/// A path that the webhook gives itself has a random part of this length.
constexpr std::size_t kSecretDigits = 32;
constexpr std::chrono::seconds kLongestNotice = std::chrono::days(30);

/// The mutating ones, and the validating ones if they could be read.
std::vector<Webhook> ownWebhooks(const Observations& seen) {
  std::vector<Webhook> all = ownAmong(seen.mutating)->webhooks;
  if (const WebhookConfiguration* validating = ownAmong(seen.validating))
    all.insert(all.end(), validating->webhooks.begin(), validating->webhooks.end());
  return all;
}

std::string howToRenew(const Examination& exam) {
  const auto& webhook = exam.seen.webhook;
  if (webhook && *webhook && (*webhook)->flag("--certificate-secret")) {
    return fmt::format("a running replica mends this within 10 s; {} says why none does",
                       exam.kubectl("logs deployment/vmfit-webhook"));
  }
  return "see to cert-manager's Certificate vmfit-webhook, or renew your own Secret and the chart's "
         "certificate.caBundle";
}

/// Whether there was anything to report.
bool reportLifetime(Examination& exam, std::string_view what, const Lifetime& lifetime) {
  const Timestamp now = exam.seen.now;
  if (now >= lifetime.until) {
    exam.report(Status::Error, fmt::format("{} expired {} ago", what, roughly(now - lifetime.until)),
                howToRenew(exam));
  } else if (lifetime.until - now <
             std::min((lifetime.until - lifetime.from) / kOverdueFraction, kLongestNotice)) {
    exam.report(Status::Warning, fmt::format("{} expires in {}", what, roughly(lifetime.until - now)),
                howToRenew(exam));
  } else {
    return false;
  }
  return true;
}

bool overlap(const Webhook& a, const Webhook& b) {
  return (a.takesPods && b.takesPods) || (a.takesVmis && b.takesVmis);
}

}  // namespace

void checkConfigurations(Examination& exam) {
  const std::vector<Webhook>& mutating = ownAmong(exam.seen.mutating)->webhooks;
  std::vector<std::string> lacking;
  const auto require = [&](const std::vector<Webhook>& webhooks, bool Webhook::* takes, const char* job) {
    if (std::ranges::none_of(webhooks, takes)) lacking.emplace_back(job);
  };
  require(mutating, &Webhook::takesVmis, "mutating VMIs");
  require(mutating, &Webhook::takesVmiUpdates, "mutating updates of VMIs");
  require(mutating, &Webhook::takesPods, "mutating pods");
  if (exam.has(exam.seen.validating)) {
    const WebhookConfiguration* own = ownAmong(exam.seen.validating);
    const std::vector<Webhook> validating = own ? own->webhooks : std::vector<Webhook>();
    require(validating, &Webhook::takesVms, "validating VMs");
    require(validating, &Webhook::takesScaling, "validating the scaling of pools");
  }
  exam.reportAll(Status::Error, "no webhook of vmfit's is registered for", Examination::restoreFromChart(),
                 std::move(lacking));

  // The probe reaches only one of them, and speaks for those that are called alike.
  std::set<std::string> hosts;
  for (const Webhook& webhook : ownWebhooks(exam.seen)) hosts.insert(webhook.host);
  if (hosts.size() > 1)
    exam.reportAll(Status::Error, "vmfit's webhooks call different hosts:", Examination::restoreFromChart(),
                   {hosts.begin(), hosts.end()});
  exam.pass("registered for VMs, VMIs and their pods");
}

void checkWebhookPaths(Examination& exam) {
  std::vector<std::string> lacking;
  std::vector<std::string> guessable;
  for (const Webhook& webhook : ownWebhooks(exam.seen)) {
    if (webhook.path.size() < kSecretDigits)
      (webhook.path.empty() ? lacking : guessable).push_back(webhook.name);
  }
  exam.reportAll(Status::Error,
                 "the API server's calls are refused, since no replica has given a secret path to",
                 fmt::format("a running replica does so within 10 s; {} says why none does",
                             exam.kubectl("logs deployment/vmfit-webhook")),
                 std::move(lacking));
  exam.reportAll(Status::Warning, "any pod can learn of quotas and nodes by guessing the path of",
                 "remove the path from its clientConfig, and a replica will write a secret one",
                 std::move(guessable));
  if (exam.has(exam.seen.validating)) exam.pass("secret, so only the API server is answered");
}

void checkWebhookOrder(Examination& exam) {
  const WebhookConfiguration& own = *ownAmong(exam.seen.mutating);
  std::set<std::string> kubevirt;
  std::set<std::string> unanswered;
  std::set<std::string> lastWord;
  std::set<std::string> later;
  for (const WebhookConfiguration& other : *exam.seen.mutating) {
    if (other.ours || other.name < own.name) continue;
    for (const Webhook& theirs : other.webhooks) {
      const auto missesIt = [&](const Webhook& ours) { return overlap(ours, theirs) && !ours.reinvoked; };
      if (theirs.takesVmis && theirs.name.starts_with("virtualmachineinstances-mutat") &&
          theirs.name.ends_with(".kubevirt.io")) {
        kubevirt.insert(other.name);
      } else if (std::ranges::any_of(own.webhooks, missesIt)) {
        unanswered.insert(other.name);
      } else if (theirs.takesVmis && theirs.reinvoked) {
        lastWord.insert(other.name);
      } else if (theirs.takesVmis || theirs.takesPods) {
        later.insert(other.name);
      }
    }
  }
  exam.reportAll(Status::Error,
                 fmt::format("configurations run in the order of their names, so {} sees VMIs before "
                             "KubeVirt has set their defaults in",
                             own.name),
                 "keep the name that the chart gives vmfit's configuration, which follows virt-api-mutator",
                 {kubevirt.begin(), kubevirt.end()});
  exam.reportAll(Status::Error, "vmfit's reinvocationPolicy is not IfNeeded, so it never sees the changes of",
                 Examination::restoreFromChart(), {unanswered.begin(), unanswered.end()});
  exam.reportAll(
      Status::Warning,
      "these may change a VMI after vmfit's last call, since they follow it and are reinvoked too:",
      fmt::format("if they change its size or devices, give them names that sort before {}", own.name),
      {lastWord.begin(), lastWord.end()});
  exam.pass(later.empty()
                ? "the last to change VMIs and pods"
                : fmt::format("called again after {}", counted(std::ssize(later), "later configuration")));
}

void checkWebhookNamespaces(Examination& exam) {
  const WebhookConfiguration& own = *ownAmong(exam.seen.mutating);
  if (!own.selectsNamespaces()) return exam.pass("all");
  if (!exam.has(exam.seen.namespaces)) return;
  const auto served =
      std::ranges::count_if(*exam.seen.namespaces, [&](const auto& ns) { return own.serves(ns.second); });
  if (served == 0) {
    exam.report(Status::Error, "webhook.namespaceSelector matches no namespace",
                "correct the selector, or label a namespace");
  }
  exam.pass(fmt::format("{} of {}", served, exam.seen.namespaces->size()));
}

void checkReachable(Examination& exam) {
  if (!exam.has(exam.seen.probe)) return;
  const Probe& probe = *exam.seen.probe;
  const std::string fix = fmt::format(
      "mend any other error here first. Then see {}, and let the API server through firewalls and "
      "NetworkPolicies to "
      "the pods' port https",
      exam.kubectl("logs deployment/vmfit-webhook"));
  if (probe.outcome == Probe::Outcome::CallFailed) {
    std::string quote = probe.quote;
    for (const Webhook& webhook : ownWebhooks(exam.seen)) {
      const std::size_t secret =
          webhook.path.size() < kSecretDigits ? std::string::npos : quote.find(webhook.path);
      if (secret != std::string::npos) quote.replace(secret, webhook.path.size(), "/...");
    }
    exam.report(Status::Error,
                fmt::format("the API server cannot call the webhook, and refuses VMs: {}", quote), fix);
  } else if (probe.outcome == Probe::Outcome::Untouched) {
    exam.report(
        Status::Error,
        fmt::format("a dry run of a {} in {} came back untouched: the webhook was not reached, or could not "
                    "decide. VMs start as if vmfit were not there",
                    probe.kind, probe.ns),
        fix);
  }
  exam.pass(fmt::format("it answered a dry run in {}", probe.ns));
}

void checkFailurePolicy(Examination& exam) {
  if (!exam.has(exam.seen.validating)) return;
  if (std::ranges::all_of(ownWebhooks(exam.seen), &Webhook::failsOpen)) {
    return exam.pass(exam.vmfit.tenantOverheadCap ? "Ignore: tenantOverhead lapses while it is down"
                                                  : "Ignore: VMs start while the webhook is down");
  }
  if (exam.has(exam.seen.webhook) && *exam.seen.webhook && (*exam.seen.webhook)->wanted < 2) {
    exam.report(
        Status::Warning,
        "failurePolicy is Fail, and the webhook has no second replica: while one pod is away, no VM starts",
        "set webhook.replicas to 2, or webhook.failurePolicy to Ignore");
  }
  exam.pass("Fail: VMs wait while the webhook is down");
}

void checkBundles(Examination& exam) {
  std::vector<std::string> empty;
  std::optional<Lifetime> first;
  for (const Trust& trust : exam.seen.certificates.trust) {
    if (!trust.authority) empty.push_back(trust.webhook);
    if (trust.authority && (!first || trust.authority->until < first->until)) first = trust.authority;
  }
  exam.reportAll(Status::Error, "the API server has no certificate to trust in the caBundle of",
                 howToRenew(exam), std::move(empty));
  if (first) reportLifetime(exam, "the caBundle", *first);
  if (exam.has(exam.seen.validating))
    exam.pass(first ? fmt::format("present, and good for {}", roughly(first->until - exam.seen.now))
                    : "no webhook needs one");
}

void checkServingCertificate(Examination& exam) {
  const Certificates& certificates = exam.seen.certificates;
  if (!exam.has(certificates.serving)) return;
  const std::optional<Lifetime>& serving = *certificates.serving;
  if (!serving) {
    exam.report(
        Status::Error,
        fmt::format("the Secret {} is missing, or has no certificate in tls.crt", certificates.secret),
        howToRenew(exam));
    return;
  }
  if (reportLifetime(exam, "the serving certificate", *serving) &&
      exam.verdicts.back().status == Status::Error)
    return;
  std::map<std::string, std::vector<std::string>> objecting;
  for (const Trust& trust : certificates.trust) {
    if (!trust.objection.empty()) objecting[trust.objection].push_back(trust.webhook);
  }
  for (auto& [objection, webhooks] : objecting) {
    exam.reportAll(Status::Error, fmt::format("the serving certificate does not verify ({}) for", objection),
                   howToRenew(exam), std::move(webhooks));
  }
  const bool trusted =
      exam.has(exam.seen.validating) &&
      std::ranges::all_of(certificates.trust, [](const Trust& each) { return each.authority.has_value(); });
  exam.pass(
      fmt::format("{}good for {}", trusted ? "trusted, and " : "", roughly(serving->until - exam.seen.now)));
}

}  // namespace vmfit::doctor
