#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/api/workload.h"
#include "core/sizing/environment.h"
#include "core/sizing/kubernetes/quota.h"

namespace vmfit::checks {

/// Some pods of one workload, to be charged to the quotas of its namespace.
struct Claim {
  /// In charging order: what runs has its room, and what is stopped comes last.
  enum class Stage : std::uint8_t { Running, Wanted, Stopped };

  const model::Workload* workload = nullptr;
  Stage stage = Stage::Wanted;
  std::int64_t pods = 0;
  /// Of those that run, each as it is now, where that is known. The workload may ask for more.
  std::optional<model::PodSpec> runningPod;
};

/// The claims of those workloads whose namespace has a quota. No pod is claimed twice, whether a workload
/// is given twice or beside its owner.
std::vector<Claim> claimsOf(std::span<const model::Workload* const> workloads,
                            const sizing::Environment& env);

/// What one pod costs under each quota that counts it.
using Charges = std::vector<std::pair<const model::Quota*, model::ResourceList>>;

Charges chargesOf(const model::PodSpec& pod, std::string_view ns, const sizing::Environment& env);

/// The running account of every quota.
class QuotaBook {
 public:
  struct Overdraft {
    const model::Quota* quota = nullptr;
    std::vector<sizing::QuotaExcess> excess;  ///< For the first pod that did not fit.
    std::int64_t podsThatFit = 0;
    std::int64_t pods = 0;
    bool growth = false;  ///< The pods run, at a smaller size.
  };

  /// Claims come in the order of `claimsOf`. Throws Overflow.
  void charge(const Claim& claim, const Charges& charges);

  /// Before any claim: counts this as used, in place of the quota's status.
  void startFrom(const model::Quota& quota, const model::ResourceList& used);
  /// Before any claim: takes pods that are about to go out of what the quota's status counts.
  void refund(const model::Quota& quota, const model::ResourceList& charge);

  /// Why some of a workload's pods get no room; empty if all do.
  std::span<const Overdraft> overdraftsOf(const model::Workload& workload) const;
  /// Once all that should run and fits has started.
  const model::ResourceList& inUse(const model::Quota& quota) const;
  /// What the quota would have to allow for every claim; with or without the stopped ones.
  const model::ResourceList& demanded(const model::Quota& quota, bool withStopped) const;

 private:
  struct Account {
    model::ResourceList inUse;
    model::ResourceList withStopped;
    model::ResourceList demanded;
    model::ResourceList demandedWithStopped;

    void add(const model::ResourceList& granted, const model::ResourceList& asked, bool stopped);
  };

  void chargeRunning(const Claim& claim, const model::Quota& quota, const model::ResourceList& each);
  Account& open(const model::Quota& quota);
  const Account* find(const model::Quota& quota) const;

  std::map<const model::Quota*, Account> accounts_;
  std::map<const model::Workload*, std::vector<Overdraft>> overdrafts_;
};

model::ResourceList times(const model::ResourceList& list, std::int64_t factor);

}  // namespace vmfit::checks
