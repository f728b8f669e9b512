#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "core/sizing/missing_overhead.h"
#include "io/daemon/context_cache.h"

namespace vmfit::webhook {

/// By VMI.
using MissingOverhead = std::map<api::ObjectRef, Bytes>;
using DueOverheadOf =
    std::function<std::optional<sizing::DueOverhead>(const api::VmiSpec&, std::string_view ns)>;

/// The VMs that run without overhead that vmfit was to add. Lists launchers only if some VMI is due any.
kube::Reply<MissingOverhead> findMissingOverhead(kube::Client& client, const DueOverheadOf& dueOf,
                                                 const std::stop_token& stop = {});

/// Does that from a thread of its own: whenever the cache becomes ready, and then at an interval.
class OverheadAudit {
 public:
  OverheadAudit(kube::Client& client, const daemon::ContextCache& cache, api::Installation installation,
                kube::Duration interval);

  void report(daemon::Scrape& scrape) const;

 private:
  void run(const std::stop_token& stop);
  void audit(const std::stop_token& stop);

  kube::Client& client_;
  const daemon::ContextCache& cache_;
  const api::Installation installation_;
  const kube::Duration interval_;
  mutable std::mutex mutex_;
  MissingOverhead missing_;
  std::jthread thread_;  // last, so that it starts after the rest and ends before it
};

}  // namespace vmfit::webhook
