// Whether the API server calls the webhook: for the right objects, at the right moment, and with success.

#include <algorithm>

#include "core/base/text.h"
#include "query/doctor/check_context.h"

namespace vmfit::doctor {
namespace {

/// vmfit and cert-manager renew with a third of the lifetime left.
constexpr int kOverdueFraction = 4;
/// A path that the webhook gives itself has a random part of this length.
constexpr std::size_t kSecretDigits = 32;
constexpr std::chrono::seconds kLongestNotice = std::chrono::days(30);

/// The mutating ones, and the validating ones if they could be read.
std::vector<Webhook> ownWebhooks(const ClusterInfo& cluster) {
  std::vector<Webhook> all = ownAmong(cluster.mutating)->webhooks;
  if (const WebhookConfiguration* validating = ownAmong(cluster.validating))
    all.insert(all.end(), validating->webhooks.begin(), validating->webhooks.end());
  return all;
}

std::string howToRenew(const CheckContext& check) {
  const auto& webhook = check.cluster.webhook;
  if (webhook && *webhook && (*webhook)->flag("--certificate-secret")) {
    return fmt::format("a running replica fixes this within 10 s; {} says why none does",
                       check.kubectl("logs deployment/vmfit-webhook"));
  }
  return "see to cert-manager's Certificate vmfit-webhook, or renew your own Secret and the chart's "
         "certificate.caBundle";
}

/// Whether there was anything to report.
bool reportLifetime(CheckContext& check, std::string_view what, const Lifetime& lifetime) {
  const Timestamp now = check.cluster.now;
  if (now >= lifetime.until) {
    check.error(fmt::format("{} expired {} ago", what, roughly(now - lifetime.until)), howToRenew(check));
  } else if (lifetime.until - now <
             std::min((lifetime.until - lifetime.from) / kOverdueFraction, kLongestNotice)) {
    check.warn(fmt::format("{} expires in {}", what, roughly(lifetime.until - now)), howToRenew(check));
  } else {
    return false;
  }
  return true;
}

bool overlap(const Webhook& a, const Webhook& b) {
  return (a.takesPods && b.takesPods) || (a.takesVmis && b.takesVmis);
}

}  // namespace

void checkConfigurations(CheckContext& check) {
  const std::vector<Webhook>& mutating = ownAmong(check.cluster.mutating)->webhooks;
  std::vector<std::string> lacking;
  const auto require = [&](const std::vector<Webhook>& webhooks, bool Webhook::* takes, const char* job) {
    if (std::ranges::none_of(webhooks, takes)) lacking.emplace_back(job);
  };
  require(mutating, &Webhook::takesVmis, "mutating VMIs");
  require(mutating, &Webhook::takesVmiUpdates, "mutating updates of VMIs");
  require(mutating, &Webhook::takesPods, "mutating pods");
  if (check.has(check.cluster.validating)) {
    const WebhookConfiguration* own = ownAmong(check.cluster.validating);
    const std::vector<Webhook> validating = own ? own->webhooks : std::vector<Webhook>();
    require(validating, &Webhook::takesVms, "validating VMs");
    require(validating, &Webhook::takesScaling, "validating the scaling of pools");
  }
  check.reportAll(Status::Error, "no webhook of vmfit's is registered for", kRestoreFromChart,
                  std::move(lacking));

  // The probe reaches only one of them, and speaks for those that are called alike.
  std::set<std::string> hosts;
  for (const Webhook& webhook : ownWebhooks(check.cluster)) hosts.insert(webhook.host);
  if (hosts.size() > 1)
    check.reportAll(Status::Error, "vmfit's webhooks call different hosts:", kRestoreFromChart,
                    {hosts.begin(), hosts.end()});
  check.pass("registered for VMs, VMIs and their pods");
}

void checkWebhookPaths(CheckContext& check) {
  std::vector<std::string> lacking;
  std::vector<std::string> guessable;
  for (const Webhook& webhook : ownWebhooks(check.cluster)) {
    if (webhook.path.size() < kSecretDigits)
      (webhook.path.empty() ? lacking : guessable).push_back(webhook.name);
  }
  check.reportAll(Status::Error,
                  "the API server's calls are refused, since no replica has given a secret path to",
                  fmt::format("a running replica does so within 10 s; {} says why none does",
                              check.kubectl("logs deployment/vmfit-webhook")),
                  std::move(lacking));
  check.reportAll(Status::Warning, "any pod can learn of quotas and nodes by guessing the path of",
                  "remove the path from its clientConfig, and a replica will write a secret one",
                  std::move(guessable));
  if (check.has(check.cluster.validating)) check.pass("secret, so only the API server is answered");
}

void checkWebhookOrder(CheckContext& check) {
  const WebhookConfiguration& own = *ownAmong(check.cluster.mutating);
  std::set<std::string> kubevirt;
  std::set<std::string> unanswered;
  std::set<std::string> lastWord;
  std::set<std::string> later;
  for (const WebhookConfiguration& other : *check.cluster.mutating) {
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
  check.reportAll(Status::Error,
                  fmt::format("configurations run in the order of their names, so {} sees VMIs before "
                              "KubeVirt has set their defaults in",
                              own.name),
                  "keep the name that the chart gives vmfit's configuration, which follows virt-api-mutator",
                  {kubevirt.begin(), kubevirt.end()});
  check.reportAll(Status::Error,
                  "vmfit's reinvocationPolicy is not IfNeeded, so it never sees the changes of",
                  kRestoreFromChart, {unanswered.begin(), unanswered.end()});
  check.reportAll(
      Status::Warning,
      "these may change a VMI after vmfit's last call, since they follow it and are reinvoked too:",
      fmt::format("if they change its size or devices, give them names that sort before {}", own.name),
      {lastWord.begin(), lastWord.end()});
  check.pass(later.empty()
                 ? "the last to change VMIs and pods"
                 : fmt::format("called again after {}", counted(std::ssize(later), "later configuration")));
}

void checkWebhookNamespaces(CheckContext& check) {
  const WebhookConfiguration& own = *ownAmong(check.cluster.mutating);
  if (!own.selectsNamespaces()) return check.pass("all");
  if (!check.has(check.cluster.namespaces)) return;
  const auto served =
      std::ranges::count_if(*check.cluster.namespaces, [&](const auto& ns) { return own.serves(ns.second); });
  if (served == 0) {
    check.error("webhook.namespaceSelector matches no namespace",
                "correct the selector, or label a namespace");
  }
  check.pass(fmt::format("{} of {}", served, check.cluster.namespaces->size()));
}

void checkReachable(CheckContext& check) {
  if (!check.has(check.cluster.probe)) return;
  const Probe& probe = *check.cluster.probe;
  const std::string fix = fmt::format(
      "fix any other error here first. Then see {}, and let the API server through firewalls and "
      "NetworkPolicies to "
      "the pods' port https",
      check.kubectl("logs deployment/vmfit-webhook"));
  if (probe.outcome == Probe::Outcome::CallFailed) {
    std::string quote = probe.quote;
    for (const Webhook& webhook : ownWebhooks(check.cluster)) {
      const std::size_t secret =
          webhook.path.size() < kSecretDigits ? std::string::npos : quote.find(webhook.path);
      if (secret != std::string::npos) quote.replace(secret, webhook.path.size(), "/...");
    }
    check.error(fmt::format("the API server cannot call the webhook, and refuses VMs: {}", quote), fix);
  } else if (probe.outcome == Probe::Outcome::Untouched) {
    check.error(
        fmt::format("a dry run of a {} in {} came back untouched: the webhook was not reached, or could not "
                    "decide. VMs start as if vmfit were not there",
                    probe.kind, probe.ns),
        fix);
  }
  check.pass(fmt::format("it answered a dry run in {}", probe.ns));
}

void checkFailurePolicy(CheckContext& check) {
  if (!check.has(check.cluster.validating)) return;
  if (std::ranges::all_of(ownWebhooks(check.cluster), &Webhook::failsOpen)) {
    return check.pass(check.vmfit.tenantOverheadCap ? "Ignore: tenantOverhead lapses while it is down"
                                                    : "Ignore: VMs start while the webhook is down");
  }
  if (check.has(check.cluster.webhook) && *check.cluster.webhook && (*check.cluster.webhook)->wanted < 2) {
    check.warn(
        "failurePolicy is Fail, and the webhook has no second replica: while one pod is away, no VM starts",
        "set webhook.replicas to 2, or webhook.failurePolicy to Ignore");
  }
  check.pass("Fail: VMs wait while the webhook is down");
}

void checkBundles(CheckContext& check) {
  std::vector<std::string> empty;
  std::optional<Lifetime> first;
  for (const Trust& trust : check.cluster.certificates.trust) {
    if (!trust.authority) empty.push_back(trust.webhook);
    if (trust.authority && (!first || trust.authority->until < first->until)) first = trust.authority;
  }
  check.reportAll(Status::Error, "the API server has no certificate to trust in the caBundle of",
                  howToRenew(check), std::move(empty));
  if (first) reportLifetime(check, "the caBundle", *first);
  if (check.has(check.cluster.validating))
    check.pass(first ? fmt::format("present, and good for {}", roughly(first->until - check.cluster.now))
                     : "no webhook needs one");
}

void checkServingCertificate(CheckContext& check) {
  const Certificates& certificates = check.cluster.certificates;
  if (!check.has(certificates.serving)) return;
  const std::optional<Lifetime>& serving = *certificates.serving;
  if (!serving) {
    check.error(
        fmt::format("the Secret {} is missing, or has no certificate in tls.crt", certificates.secret),
        howToRenew(check));
    return;
  }
  if (reportLifetime(check, "the serving certificate", *serving) &&
      check.results.back().status == Status::Error)
    return;
  std::map<std::string, std::vector<std::string>> failing;
  for (const Trust& trust : certificates.trust) {
    if (!trust.error.empty()) failing[trust.error].push_back(trust.webhook);
  }
  for (auto& [error, webhooks] : failing) {
    check.reportAll(Status::Error, fmt::format("the serving certificate does not verify ({}) for", error),
                    howToRenew(check), std::move(webhooks));
  }
  const bool trusted =
      check.has(check.cluster.validating) &&
      std::ranges::all_of(certificates.trust, [](const Trust& each) { return each.authority.has_value(); });
  check.pass(fmt::format("{}good for {}", trusted ? "trusted, and " : "",
                         roughly(serving->until - check.cluster.now)));
}

}  // namespace vmfit::doctor
