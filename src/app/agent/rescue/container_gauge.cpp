#include "app/agent/rescue/container_gauge.h"

#include <algorithm>

#include "app/agent/measure/usage.h"
#include "core/sizing/kubevirt/compute.h"
#include "io/linux/kernel_text.h"

namespace vmfit::agent {
namespace {

/// A guest may give memory back just as fast as the overhead grows, which no counter shows.
constexpr std::chrono::minutes kMeasurementLasts{5};
/// Changes of less than this part of the room are not worth a measurement.
constexpr std::int64_t kPartsOfRoom = 32;

}  // namespace

bool ContainerGauge::isNotable(Bytes before, Bytes after) const {
  const Bytes least = std::max(last_->room.value_or(Bytes()) / kPartsOfRoom, 256_Ki);
  return std::max(after - before, before - after) >= least;
}

bool ContainerGauge::couldHaveChanged(Time now) {
  const bool current = last_ && now - last_->time < kMeasurementLasts;
  if (current && last_->limit == linux::kUnlimited) return false;
  const std::optional<Bytes> charged = meter_.read();
  // At its limit a cgroup trades cache for other memory, and its charge stands still.
  if (current && !short_ && charged && !isNotable(charged_, *charged) &&
      *charged < last_->limit - rescue::thresholdUnder(last_->limit, threshold_)) {
    return false;
  }
  charged_ = charged.value_or(Bytes());
  return true;
}

void ContainerGauge::refresh(const VmPod& vmPod, const linux::CgroupTree& cgroups,
                             const linux::Directory& proc, Time now) {
  const std::optional<linux::Cgroup> cgroup = cgroups.container(vmPod.podUid, id_);
  if (!cgroup) return last_.reset();
  const std::optional<Bytes> limit = cgroup->memoryLimit();
  const std::optional<Bytes> unreclaimable = cgroup->unreclaimable();
  if (!limit || !unreclaimable || limit == linux::kUnlimited) {
    last_ = limit == linux::kUnlimited ? std::optional(Measured{now, linux::kUnlimited}) : std::nullopt;
    return;
  }
  if (last_ && now - last_->time < kMeasurementLasts && last_->limit == limit &&
      !isNotable(last_->unreclaimable, *unreclaimable))
    return;
  const std::optional<Bytes> room = container_ == api::kComputeContainer
                                        ? measure(vmPod, cgroups, proc).roomUnderLimit
                                        : *limit - *unreclaimable;
  // The room means nothing without the limit that it was measured against.
  last_ = cgroup->memoryLimit() == limit ? std::optional(Measured{now, *limit, *unreclaimable, room})
                                         : std::nullopt;
}

std::optional<api::Shortage> ContainerGauge::shortage(const VmPod& vmPod, const linux::CgroupTree& cgroups,
                                                      const linux::Directory& proc, Time now) {
  if (couldHaveChanged(now)) refresh(vmPod, cgroups, proc, now);
  short_ = false;
  if (!last_ || !last_->room) return std::nullopt;
  const Bytes use = std::max(last_->limit - *last_->room, Bytes());
  trend_.note(now, use);
  api::Shortage measured{container_, last_->limit, use, trend_.perSecond()};
  short_ = rescue::isShort(measured, threshold_);
  return short_ ? std::optional(std::move(measured)) : std::nullopt;
}

}  // namespace vmfit::agent
