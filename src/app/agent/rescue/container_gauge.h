#pragma once

#include <optional>

#include "app/agent/pods/vm_pod.h"
#include "core/rescue/trend.h"
#include "io/linux/cgroup.h"

namespace vmfit::agent {

/// Tells whether one container of a launcher is running out of memory. Asking about one in which nothing
/// moves is one system call.
class ContainerGauge {
 public:
  using Time = rescue::Trend::Time;

  ContainerGauge(std::string container, std::string id, linux::ChargeMeter meter, Bytes threshold)
      : container_(std::move(container)),
        id_(std::move(id)),
        meter_(std::move(meter)),
        threshold_(threshold) {}

  /// Nothing while there is room, no limit, or no way to tell. Throws Overflow.
  std::optional<api::Shortage> shortage(const VmPod& vmPod, const linux::CgroupTree& cgroups,
                                        const linux::Directory& proc, Time now);

 private:
  struct Measured {
    Time time;
    Bytes limit;
    Bytes unreclaimable;
    std::optional<Bytes> room;
  };

  bool couldHaveChanged(Time now);
  void refresh(const VmPod& vmPod, const linux::CgroupTree& cgroups, const linux::Directory& proc, Time now);
  bool isNotable(Bytes before, Bytes after) const;

  std::string container_;
  std::string id_;
  linux::ChargeMeter meter_;
  Bytes threshold_;
  Bytes charged_;  ///< Caches included, when `unreclaimable` was last read.
  std::optional<Measured> last_;
  rescue::Trend trend_;
  bool short_ = false;
};

}  // namespace vmfit::agent
