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

namespace vmfit::rules {

/// Some pods of one workload, to be charged to the quotas of its namespace.
struct Claim {
  /// In charging order: what runs has its room, and what is stopped comes last.
  enum class Stage : std::uint8_t { Running, Wanted, Stopped };

  const api::Workload* workload = nullptr;
  Stage stage = Stage::Wanted;
  std::int64_t pods = 0;
  /// Of those that run, each as it is now, where that is known. The workload may ask for more.
  std::optional<api::PodSpec> runningPod;
};

/// The claims of those workloads whose namespace has a quota. No pod is claimed twice, whether a workload
/// is given twice or beside its owner.
std::vector<Claim> claimsOf(std::span<const api::Workload* const> workloads, const sizing::Environment& env);

/// What one pod costs under each quota that counts it.
using Charges = std::vector<std::pair<const api::Quota*, api::ResourceList>>;

Charges chargesOf(const api::PodSpec& pod, std::string_view ns, const sizing::Environment& env);

/// The running account of every quota.
class QuotaBook {
 public:
  struct Overdraft {
    const api::Quota* quota = nullptr;
    std::vector<sizing::QuotaExcess> excess;  ///< For the first pod that did not fit.
    std::int64_t podsThatFit = 0;
    std::int64_t pods = 0;
    bool growth = false;  ///< The pods run, at a smaller size.
  };

  /// Claims come in the order of `claimsOf`. Throws Overflow.
  void charge(const Claim& claim, const Charges& charges);

  /// Before any claim: counts this as used, in place of the quota's status.
  void startFrom(const api::Quota& quota, const api::ResourceList& used);
  /// Before any claim: takes pods that are about to go out of what the quota's status counts.
  void refund(const api::Quota& quota, const api::ResourceList& charge);

  /// Why some of a workload's pods get no room; empty if all do.
  std::span<const Overdraft> overdraftsOf(const api::Workload& workload) const;
  /// Once all that should run and fits has started.
  const api::ResourceList& inUse(const api::Quota& quota) const;
  /// What the quota would have to allow for every claim; with or without the stopped ones.
  const api::ResourceList& demanded(const api::Quota& quota, bool withStopped) const;

 private:
  struct Account {
    api::ResourceList inUse;
    api::ResourceList withStopped;
    api::ResourceList demanded;
    api::ResourceList demandedWithStopped;

    void add(const api::ResourceList& granted, const api::ResourceList& asked, bool stopped);
  };

  void chargeRunning(const Claim& claim, const api::Quota& quota, const api::ResourceList& each);
  Account& open(const api::Quota& quota);
  const Account* find(const api::Quota& quota) const;

  std::map<const api::Quota*, Account> accounts_;
  std::map<const api::Workload*, std::vector<Overdraft>> overdrafts_;
};

api::ResourceList times(const api::ResourceList& list, std::int64_t factor);

}  // namespace vmfit::rules
