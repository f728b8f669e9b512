#include "core/resize/hold.h"

#include <algorithm>

#include "core/manifest/document.h"
#include "core/resize/migration_target.h"
#include "core/resize/obstacle.h"
#include "core/sizing/kubevirt/hotplug.h"

namespace vmfit::resize {
namespace {

using api::Hold;
using api::Instance;

constexpr std::int64_t kCommitVersion = 1;

Commit readCommit(const api::Field& json) {
  if (json.required("version").count() != kCommitVersion)
    json["version"].reject("not a version that is known");
  return {Bytes(json.required("guestBytes").count(INT64_MAX).value_or(0)),
          json.required("sockets").count().value_or(0), json["adopt"].isTrue()};
}

api::VmSize specifiedSize(const Instance& vmi) { return {vmi.guest(), vmi.spec.cpu.sockets}; }

void takeSize(Instance& vmi, const api::VmiSpec& sized) {
  vmi.spec.memory.guest = sized.memory.guest;
  vmi.spec.cpu.sockets = sized.cpu.sockets;
  vmi.spec.resources = sized.resources;
}

void letGo(Instance& vmi) {
  if (isOurs(vmi.hold)) vmi.hold = Hold::None;
}

/// KubeVirt removes its conditions only after a migration.
void dropWhatIsSettled(Instance& vmi) {
  vmi.memoryChanging &= vmi.memoryPending();
  vmi.cpuChanging &= vmi.cpuPending();
  if (!vmi.pending()) letGo(vmi);
}

void applyCommit(Instance& vmi, const Commit& commit) {
  const bool adopts =
      commit.adopt && (vmi.memoryPending() ? vmi.hold == Hold::Adopting : vmi.hold != Hold::Foreign);
  if (hotplugObstacle(vmi, {vmi.guestRequested, vmi.socketsPlugged}, {commit.guest, commit.sockets})) return;
  vmi.guestRequested = commit.guest;
  vmi.socketsPlugged = commit.sockets;
  // The status now differs from the spec, so virt-controller writes next, and only its writes may change a
  // spec.
  if (adopts) {
    vmi.hold = Hold::Adopting;
    vmi.memoryChanging = false;
    vmi.cpuChanging &= commit.sockets <= vmi.spec.cpu.sockets;
  } else if (vmi.hold == Hold::Adopting) {
    vmi.hold = Hold::Resizing;
  }
  dropWhatIsSettled(vmi);
}

/// A hold aborts the migrations that KubeVirt has started for any update, so none may be due.
bool isFreeToHold(const Instance& vmi) {
  if (!vmi.running || vmi.migrating || vmi.awaitsMigration) return false;
  return isOurs(vmi.hold) || (vmi.hold == Hold::None && !vmi.pending());
}

/// virt-controller is passing an edit of the VM on to `vmi`.
void takeEdit(const Instance& base, Instance& vmi, bool controllerAlive, const sizing::Environment& env) {
  const api::VmSize from = specifiedSize(base);
  api::VmSize to = specifiedSize(vmi);
  const bool keptBack = isInPlaceOnly(base, env);
  // It may add a condition for a size that is being recorded, or has been, and migrate the VM for that.
  if (keptBack && !(base.pending() && (base.memoryChanging || base.cpuChanging)))
    vmi.memoryChanging = vmi.cpuChanging = false;
  if (to == from) return;
  if (!inPlaceFor(vmi.ns, env).guest) return letGo(vmi);

  const bool editsMemory = to.guest != from.guest;
  // A smaller size waits in the VM until the guest has given the memory back, also while no controller runs.
  if (checksShrinks(vmi.ns, env)) to.guest = std::max(to.guest, from.guest);
  if (keptBack) to = from;
  const bool inPlace = controllerAlive && !inPlaceObstacle(base, from, to, env);
  // From the VMI alone, whoever makes the change: virt-controller counts from `guestCurrent`, which may be
  // stale or wrong.
  if (editsMemory || inPlace || keptBack)
    takeSize(vmi, sizing::withSize(base.spec, to.guest, to.sockets, env));
  if (to == from) return;
  if (!inPlace || !isFreeToHold(base)) return letGo(vmi);
  vmi.hold = Hold::Resizing;
}

void adoptStatus(Instance base, Instance& vmi, bool controllerAlive, const sizing::Environment& env) {
  const bool keepsMemory = vmi.guest() == base.guest();
  base.spec = sizing::withSize(base.spec, base.guestRequested,
                               std::max(base.spec.cpu.sockets, base.socketsPlugged), env);
  takeSize(vmi, sizing::withSize(base.spec, keepsMemory ? base.guest() : vmi.guest(),
                                 std::max(vmi.spec.cpu.sockets, base.spec.cpu.sockets), env));
  vmi.hold = Hold::Resizing;
  takeEdit(base, vmi, controllerAlive, env);
  dropWhatIsSettled(vmi);
}

}  // namespace

std::string toJson(const Commit& commit) {
  std::string text;
  manifest::JsonWriter json(text);
  json.beginObject().member("version", kCommitVersion).member("guestBytes", commit.guest.count());
  json.member("sockets", commit.sockets).member("adopt", commit.adopt).endObject();
  return text;
}

Result<Commit> parseCommit(std::string_view json) {
  return manifest::parseJson(json).and_then(
      [](const manifest::Document& document) { return api::readWith(readCommit, document.root()); });
}

Instance steerWrite(const Instance& old, Instance now, const InstanceWrite& write,
                    const sizing::Environment& env) {
  using Writer = InstanceWrite::Writer;
  const bool allowed = env.vmfit && env.vmfit->inPlace.guest;
  if (write.writer == Writer::VmfitController) {
    if (write.commit && allowed) applyCommit(now, *write.commit);
    return now;
  }
  // Anyone may take a hold away, which hands the VM over to KubeVirt. Nobody may put one there.
  if (isOurs(now.hold)) now.hold = old.hold;
  if (write.writer == Writer::VirtController && allowed && old.hold == Hold::Adopting) {
    adoptStatus(old, now, write.controllerAlive, env);
  } else if (write.writer == Writer::VirtController) {
    takeEdit(old, now, write.controllerAlive, env);
  }
  // The adoption needs no controller, and without its hold KubeVirt would act on the half-way state.
  if (!allowed || (!write.controllerAlive && now.hold != Hold::Adopting)) letGo(now);
  // The spec has yet to follow a growth, which virt-handler would take back.
  if (now.hold == Hold::Adopting) now.spec.labels.erase(kTargetRequestLabel);
  declineSmallTarget(now, env);
  return now;
}

}  // namespace vmfit::resize
