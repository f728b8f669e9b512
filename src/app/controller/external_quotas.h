#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "core/resize/pod_objection.h"
#include "io/kube/client.h"

// Quotas that the API server does not apply to a pod's resize. Growth is rare and most clusters have none of
// them, so they are read when a pod is about to grow, and not watched.
namespace vmfit::controller {

struct ExternalQuotas {
  std::vector<api::ExternalQuota> quotas;
  std::vector<std::string> forbidden;  ///< Resources that the cluster has, and this user may not list.
};

/// Those that cover the namespace.
kube::Reply<ExternalQuotas> readExternalQuotas(kube::Client& client, const std::string& ns,
                                               const std::stop_token& stop = {});

struct GrowthPermit {
  std::optional<std::string> refusal;
  std::unique_lock<std::mutex> lock;  ///< To be held until the pod is written, so that the next count has it.
};

/// Whether the VMI's pod may change so. A quota that cannot be read allows nothing. Throws Overflow.
kube::Reply<GrowthPermit> askExternalQuotas(kube::Client& client, const api::Instance& vmi,
                                            const cluster::PodChange& change, const std::stop_token& stop);

}  // namespace vmfit::controller
