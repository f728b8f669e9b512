#include "app/cli/resize_status.h"

#include <algorithm>

#include "core/api/phase.h"
#include "core/resize/forecast.h"

namespace vmfit::cli {
namespace {

/// A file may have been trimmed, so what its status leaves out stays as predicted.
void takeStatus(api::Instance& vmi, const api::Instance& read) {
  vmi.paused = read.paused;
  vmi.migrating = read.migrating;
  vmi.cpuChanging = read.cpuChanging;
  vmi.hold = read.hold;
  if (!read.conditionTypes.empty()) vmi.migratable = read.migratable;
  if (!read.guestRequested.isZero()) vmi.guestRequested = read.guestRequested;
  if (read.socketsPlugged != 0) vmi.socketsPlugged = read.socketsPlugged;
}

}  // namespace

Result<void> StatusInFiles::add(const manifest::Value& object, const api::Origin& origin) {
  const bool isMachine = origin.is("kubevirt.io", "VirtualMachine");
  if ((!isMachine && !origin.is("kubevirt.io", "VirtualMachineInstance"))) return {};
  const auto take = [&](const api::Field& root) {
    if (!api::hasStatus(root)) return false;
    const api::ObjectRef ref = api::metaOf(root).ref;
    const std::scoped_lock lock(mutex_);
    Status& status = statuses_[{std::string(ref.ns.empty() ? origin.defaultNamespace : ref.ns), ref.name}];
    if (isMachine) {
      status.machine = api::readMachine(root);
    } else {
      status.vmi = api::readInstance(root);
    }
    return true;
  };
  return api::readWith(take, object).map([](bool /*unused*/) {});
}

Result<std::optional<resize::Observed>> StatusInFiles::running(const api::Workload& workload,
                                                               input::LoadedInput& loaded) const {
  const api::ObjectRef ref{"VirtualMachineInstance", workload.meta.ref.ns, workload.meta.ref.name};
  const auto found = statuses_.find({ref.ns, ref.name});
  const Status status = found == statuses_.end() ? Status() : found->second;
  const auto instance = std::ranges::find_if(loaded.sizable, [&](const api::Workload* each) {
    return each->meta.ref == ref && each->running > 0 && each->vm()->admitted;
  });
  const bool known = status.vmi && instance != loaded.sizable.end();
  if (!known && status.machine && status.machine->stopped) return std::nullopt;

  auto observed = resize::asIfRunning(known ? **instance : workload, loaded.env);
  if (!observed) return fail(observed.error());
  observed->machine = status.machine;
  if (known) {
    takeStatus(observed->vmi, *status.vmi);
  } else {
    loaded.env.assumptions.emplace_back("it has just started, at this size; its running VMI would tell");
  }
  return std::move(*observed);
}

}  // namespace vmfit::cli
