#pragma once

#include <map>
#include <memory>
#include <span>

#include "app/agent/rescue/container_gauge.h"
#include "io/kube/client.h"

namespace vmfit::agent {

/// Watches the launchers that want rescue, and writes a RescueRequest for one that is running out of memory.
class Lookout {
 public:
  static constexpr std::chrono::seconds kInterval{1};

  Lookout(kube::Client& client, const CgroupTree& cgroups, const Directory& proc, Bytes threshold)
      : client_(client), cgroups_(cgroups), proc_(proc), threshold_(threshold) {}

  /// Looks at these wards once, and forgets all others.
  void round(std::span<const std::shared_ptr<const Ward>> wards, const std::stop_token& stop);

 private:
  struct Post {
    Bytes guest;
    std::map<std::string, Gauge> gauges;  ///< By the container's ID.
    std::vector<model::Shortage> told;
    /// Until it has been written to, the request may hold a shortage that has passed, such as a former
    /// agent's.
    bool mayBeStale = true;
    Gauge::Time nextRetelling;
    Gauge::Time nextTry;
  };

  std::vector<model::Shortage> look(const Ward& ward, Post& post, Gauge::Time now) const;
  void tend(const Ward& ward, Post& post, const std::stop_token& stop) const;
  void withdrawStale(std::span<const std::shared_ptr<const Ward>> wards, const std::stop_token& stop);

  kube::Client& client_;
  const CgroupTree& cgroups_;
  const Directory& proc_;
  const Bytes threshold_;
  std::map<std::string, Post> posts_;  ///< By the pod's UID.
  Gauge::Time nextWithdrawal_;
};

}  // namespace vmfit::agent
