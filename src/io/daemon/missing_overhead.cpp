#include "io/daemon/missing_overhead.h"

#include "core/api/running.h"
#include "io/kube/typed_reads.h"

namespace vmfit::daemon {

kube::Reply<MissingOverhead> findMissingOverhead(kube::Client& client, const DueOverheadOf& dueOf,
                                                 const std::stop_token& stop) {
  const auto vmiNamed = [](const std::string& ns, const std::string& name) {
    return api::ObjectRef{std::string(kube::kVirtualMachineInstances.kind), ns, name};
  };
  std::map<api::ObjectRef, sizing::DueOverhead> due;
  const auto takeVmi = [&](const api::Instance& vmi) {
    if (!vmi.running || vmi.pending()) return;
    if (const auto its = checked([&] { return dueOf(vmi.spec, vmi.ns); }).value_or(std::nullopt))
      due.emplace(vmiNamed(vmi.ns, vmi.name), *its);
  };
  MissingOverhead missing;
  const auto takeLauncher = [&](const api::Launcher& pod) {
    const auto vmi = due.find(vmiNamed(pod.ns, pod.instance));
    if (pod.finished || vmi == due.end()) return;
    const auto lacks =
        checked([&] { return sizing::missingOverhead(pod.spec, pod.annotations, vmi->second); });
    if (lacks && !lacks->isZero()) missing[vmi->first] = *lacks;
  };

  auto listed = kube::listReadable(client, {kube::kVirtualMachineInstances}, api::readInstance, takeVmi, stop,
                                   {.cached = true});
  if (listed && !due.empty()) {
    listed = kube::listReadable(client, {kube::kPods, "", kube::kLauncherSelector}, api::readLauncher,
                                takeLauncher, stop, {.cached = true});
  }
  if (!listed && !listed.error().isNotFound()) return tl::unexpected(listed.error());
  return missing;
}

}  // namespace vmfit::daemon
