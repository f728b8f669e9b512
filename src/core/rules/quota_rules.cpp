#include <algorithm>

#include "core/base/text.h"
#include "core/rules/fixes.h"
#include "core/rules/pod_rules.h"

namespace vmfit::rules {
namespace {

using api::describeAmount;
using api::ResourceList;

std::string raiseQuotaFix(const api::Quota& quota, const ResourceList& needed) {
  std::vector<std::string> parts;
  for (const auto& [key, hard] : quota.hard) {
    const Quantity amount = needed.getOrZero(key);
    if (amount > hard) parts.push_back(fmt::format("{} to {}", key, roundedForFix(key, amount)));
  }
  return fmt::format("in the ResourceQuota {}, raise {}", quota.meta.ref.name, joined(parts, " and "));
}

}  // namespace

std::string describeExcess(std::span<const sizing::QuotaExcess> excess) {
  std::vector<std::string> parts;
  for (const auto& [key, requested, used, hard] : excess) {
    const std::string sum = used.isZero()
                                ? ""
                                : fmt::format(" on top of {}, together {},", describeAmount(key, used),
                                              describeAmount(key, used + requested));
    parts.push_back(fmt::format("{} needs {}{} of {}: {} short", key, describeAmount(key, requested), sum,
                                describeAmount(key, hard), describeAmount(key, used + requested - hard)));
  }
  return joined(parts, "; ");
}

void checkQuotaAtStart(Subject& subject, const RequiredPod& required) {
  const bool stopped = subject.workload.stopped;
  for (const auto& overdraft : subject.quotas.overdraftsOf(subject.workload)) {
    const api::Quota& quota = *overdraft.quota;
    std::string what = required.what;
    if (overdraft.pods > 1)
      what = fmt::format("{} of {} new replicas", overdraft.pods - overdraft.podsThatFit, overdraft.pods);
    if (overdraft.growth) {
      what = overdraft.pods > 1 ? fmt::format("{} running replicas at their new size", overdraft.pods)
                                : required.what + " at its new size";
    }
    ResourceList needed = subject.quotas.demanded(quota, stopped);
    for (const auto& each : overdraft.excess)
      needed.set(each.key, std::max(needed.getOrZero(each.key), each.used + each.requested));
    std::string fix = raiseQuotaFix(quota, needed);

    const auto fitsBeside = [&](const api::PodSpec& pod) {
      const ResourceList charge = sizing::quotaCharge(quota, pod);
      return std::ranges::all_of(overdraft.excess, [&](const auto& each) {
        return each.used + charge.getOrZero(each.key) <= each.hard;
      });
    };
    if (const auto smaller = overdraft.pods == 1 ? smallerGuestFix(subject, fitsBeside) : std::nullopt)
      fix += "; or " + *smaller;

    // Not all stopped VMs of a namespace need to be able to run at once.
    const bool neverFits =
        std::ranges::any_of(overdraft.excess, [](const auto& each) { return each.requested > each.hard; });
    subject.report(Rule::QuotaExceeded, stopped && !neverFits ? Severity::Warning : Severity::Error,
                   Phase::Start, required.line,
                   fmt::format("the ResourceQuota {} has no room for {}{}: {}", quota.meta.ref.name, what,
                               stopped ? " once it is started" : "", describeExcess(overdraft.excess)),
                   std::move(fix));
  }
}

void checkQuotaRoom(Subject& subject, const RequiredPod& required) {
  for (const auto& [quota, increase] : chargesOf(required.pod, subject.ns(), subject.env)) {
    ResourceList used = subject.quotas.inUse(*quota);

    if (required.phase == Phase::Import && !subject.workload.stopped) {
      // The launcher starts only when the imports are done.
      if (sizing::inScope(*quota, subject.sized->pod))
        used.add(times(sizing::quotaCharge(*quota, subject.sized->pod), -1));
    }
    const auto excess = sizing::quotaExcess(*quota, used, increase);
    if (excess.empty()) continue;
    used.add(increase);
    subject.report(Rule::QuotaExceeded, required.severity, required.phase, required.line,
                   fmt::format("the ResourceQuota {} has no room for {}: {}", quota->meta.ref.name,
                               required.what, describeExcess(excess)),
                   raiseQuotaFix(*quota, used));
  }
}

}  // namespace vmfit::rules
