#include "app/controller/withheld_shrinks.h"

#include "app/controller/objects.h"
#include "io/kube/typed_reads.h"

namespace vmfit::controller {
namespace {

bool kubeVirtCouldShrink(const api::Instance& vmi) {
  return vmi.running && vmi.migratable && !vmi.memoryChanging && vmi.guest() > vmi.guestAtBoot;
}

}  // namespace

Result<std::vector<WithheldShrink>> findWithheldShrinks(kube::Client& client) {
  std::vector<Key> grown;
  const auto take = [&](const api::Instance& vmi) {
    if (kubeVirtCouldShrink(vmi)) grown.push_back({vmi.ns, vmi.name});
  };
  const auto listed = kube::listReadable(client, {kube::kVirtualMachineInstances}, api::readInstance, take);
  if (!listed && !listed.error().isNotFound()) return fail(listed.error());

  std::vector<WithheldShrink> found;
  for (const Key& key : grown) {
    const auto observed = observe(client, key, {}, nullptr, {});
    if (!observed) return fail(observed.error());
    if (!*observed) continue;
    const api::Instance& vmi = (*observed)->vmi;
    const auto& machine = (*observed)->machine;
    const auto& record = (*observed)->record;
    if (!machine || !machine->guest || *machine->guest >= vmi.guest() || *machine->guest < vmi.guestAtBoot)
      continue;
    const bool answered =
        record && record->instanceUid == vmi.uid && record->resize.asked.guest == *machine->guest;
    // There it is KubeVirt that keeps the size back, for another edit.
    if (machine->frozen && !answered) continue;
    found.push_back(
        {key.qualifiedName(), vmi.guest(), *machine->guest, answered ? record->resize.message : ""});
  }
  return found;
}

}  // namespace vmfit::controller
