#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/sizing/kubevirt/claims.h"
#include "core/sizing/kubevirt/vm_sizing.h"

// What quotas count of a VM beside its pods: objects and storage, under the keys of a quota. All of it throws
// Overflow.
namespace vmfit::cluster {

/// Objects of which each replica has one set.
struct CountedObjects {
  std::string_view what;  ///< "its VMI".
  api::ResourceList each;
  std::int64_t existing = 0;
  std::int64_t wanted = 0;
  int line = 0;
};

/// With `skipGiven`, without the claims that the context has, which count by themselves.
std::vector<CountedObjects> objectsOf(const api::Workload& workload, const sizing::Environment& env,
                                      bool skipGiven);

/// The claims and DataVolumes of a namespace: those that a quota's status counts, or else the others.
api::ResourceList claimsIn(std::string_view ns, const api::Context& context, bool existing);

/// Beside the VM's own, while it migrates.
api::ResourceList migrationObjectsOf(const sizing::VmSizing& vm, const api::Context& context);
/// Beside the VM's own, while the largest of its disks is filled.
api::ResourceList importObjectsOf(const api::Workload& workload, const api::Context& context);

/// Whether any of its keys counts such objects.
bool countsObjects(const api::Quota& quota);
/// What this quota counts of them. Its scopes match only pods.
api::ResourceList chargeOf(const api::Quota& quota, const api::ResourceList& objects);

}  // namespace vmfit::cluster
