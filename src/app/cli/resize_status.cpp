#include "app/cli/resize_status.h"

#include <algorithm>

#include "core/resize/forecast.h"

namespace vmfit::cli {
namespace {

/// A file may have been trimmed, so what its status leaves out stays as predicted.
void takeStatus(api::Instance& vmi, const api::Instance& read, bool hasConditions) {
  vmi.paused = read.paused;
  vmi.migrating = read.migrating;
  vmi.cpuChanging = read.cpuChanging;
  vmi.hold = read.hold;
  if (hasConditions) vmi.migratable = read.migratable;
  if (!read.guestRequested.isZero()) vmi.guestRequested = read.guestRequested;
  if (read.socketsPlugged != 0) vmi.socketsPlugged = read.socketsPlugged;
}

}  // namespace

Result<void> StatusInFiles::add(const manifest::Value& object, const api::Origin& origin) {
  const auto take = [&](const api::Field& root) {
    const std::string_view kind = root["kind"].present() ? root["kind"].text() : origin.kind;
    const std::string_view version =
        root["apiVersion"].present() ? root["apiVersion"].text() : origin.apiVersion;
    const bool isMachine = kind == "VirtualMachine";
    if ((!isMachine && kind != "VirtualMachineInstance") || !version.starts_with("kubevirt.io/") ||
        !root["status"].isSet())
      return false;
    const std::string_view ns = root["metadata"]["namespace"].text();
    const std::scoped_lock lock(mutex_);
    Status& status = statuses_[{std::string(ns.empty() ? origin.defaultNamespace : ns),
                                root["metadata"]["name"].string()}];
    if (isMachine) {
      status.machine = api::readMachine(root);
      status.stopped = root["status"]["printableStatus"].text() == "Stopped";
    } else {
      status.vmi = api::readInstance(root);
      status.hasConditions = root["status"]["conditions"].present();
    }
    return true;
  };
  if (const auto taken = api::readWith(take, object); !taken) return fail(taken.error());
  return {};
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
  if (!known && status.stopped) return std::nullopt;

  auto observed = resize::asIfRunning(known ? **instance : workload, loaded.env);
  if (!observed) return fail(observed.error());
  observed->machine = status.machine;
  if (known) {
    takeStatus(observed->vmi, *status.vmi, status.hasConditions);
  } else {
    loaded.env.assumptions.emplace_back("it has just started, at this size; its running VMI would tell");
  }
  return std::move(*observed);
}

}  // namespace vmfit::cli
