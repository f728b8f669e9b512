#include "core/resize/edit_review.h"

#include "core/resize/forecast.h"
#include "core/resize/hazard.h"
#include "core/rules/registry.h"
#include "core/sizing/kubevirt/hotplug.h"

namespace vmfit::resize {
namespace {

using api::kMemory;
using api::Workload;

/// The VMI is not at hand, so the guest is taken to have started as small as hotplug allows.
std::vector<Obstacle> hazardsOfEdit(const Workload& old, const Workload& now, const api::VmSize& from,
                                    const api::VmSize& to, const sizing::Environment& env) {
  if (old.running == 0 || !fieldThatTakesRestart(*old.vm(), *now.vm(), now.meta.ref.ns, env).empty())
    return {};
  auto running = asIfRunning(old, env);
  if (!running) return {};
  running->vmi.guestAtBoot = sizing::kSmallestHotplugGuest;
  return hazardsOf(running->vmi, from, to, env);
}

}  // namespace

std::vector<std::string> reviewResize(const Workload& old, const Workload& now,
                                      std::vector<rules::Finding>& findings, const sizing::Environment& env) {
  const std::string& ns = now.meta.ref.ns;
  const auto was = sizeWithoutVmfit(*old.vm(), ns, env);
  const auto is = sizeWithoutVmfit(*now.vm(), ns, env);
  if (!was || !is) return {};
  const api::VmSize from{was->guest, was->vmi.cpu.sockets};
  const api::VmSize to{is->guest, is->vmi.cpu.sockets};
  if (from == to) return {};

  std::vector<std::string> warnings;
  for (const Obstacle& hazard : hazardsOfEdit(old, now, from, to, env)) {
    warnings.push_back(fmt::format("vmfit warning: {}.{}", hazard.message,
                                   hazard.reason == Reason::UncheckedShrink
                                       ? " A size below the one it started with waits for a restart."
                                       : ""));
  }

  const api::VmiSpec& written = now.vm()->spec;
  const DependentFields behind{dependentFields(*old.vm(), *now.vm(), false, ns, env).resources};
  if (behind.empty()) return warnings;
  const std::string fix = fmt::format("change {}, which takes a restart", describe(behind, written));
  const bool byRequest = requestCapsGuest(written) && written.resources.requests.contains(kMemory);
  const auto cap = (byRequest ? written.resources.requests : written.resources.limits).get(kMemory);
  if (cap && cap->bytes() < to.guest && to.guest > from.guest) {
    std::erase_if(findings, [](const rules::Finding& each) { return each.rule == rules::kOverheadTooLow; });
    findings.push_back(
        {.rule = rules::kOverheadTooLow,
         .effect = rules::Effect::RisksOomKill,
         .object = now.meta.ref,
         .message = fmt::format("resources.{}.memory is {}, so the VM's next pod cannot hold the guest of {}",
                                byRequest ? "requests" : "limits", *cap, to.guest),
         .fix = fix});
  } else if (written.resources == old.vm()->spec.resources) {
    warnings.push_back(fmt::format(
        "vmfit warning: the VM's next pod would get resources that were written for a smaller size. Fix: {}.",
        fix));
  }
  return warnings;
}

}  // namespace vmfit::resize
