#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/api/labels.h"
#include "core/base/amount.h"

namespace vmfit::api {

inline constexpr std::string_view kLedgerAnnotation = "vmfit.io/ledger";
/// On a launcher pod that has been given what its VMI's ledger holds for it.
inline constexpr std::string_view kLedgerAppliedAnnotation = "vmfit.io/ledger-applied";

/// In a ledger's `growth`: room in the pod for memory that the guest is about to get or has yet to give back,
/// and that the VMI's spec does not have.
inline constexpr std::string_view kGuestShare = "guest";

/// What the webhook did to a VMI, kept on it so that doing it again changes nothing.
/// The stored form is described in docs/policies.md.
struct Ledger {
  struct Share {
    std::string name;  ///< "policy/NAME", "annotation/NAME" or "lock-padding".
    Bytes bytes;

    bool operator==(const Share&) const = default;
  };

  Bytes base;   ///< What others had put in `addedOverhead`.
  Bytes total;  ///< The base and all shares.
  std::vector<Share> shares;
  /// What shares have grown by since the VMI was created. Its spec is closed by then, so this goes onto the
  /// pod.
  std::vector<Share> growth;
  bool onPod = false;       ///< The shares go onto the launcher pod, because the field is unavailable.
  bool setMemLock = false;  ///< `memLock: Required` is vmfit's doing, not the owner's.
  bool gated = false;       ///< The launcher waits for the node agent.
  bool gatedTarget =
      false;  ///< Only a migration target must wait for it: virt-handler serves the first start.

  /// Whether the webhook has nothing to record.
  bool empty() const { return shares.empty() && growth.empty() && !setMemLock && !gated && !gatedTarget; }
  Bytes totalGrowth() const;
  Bytes growthOf(std::string_view name) const;
  /// Zero removes it.
  void setGrowth(std::string_view name, Bytes bytes);
  /// What `compute` gets beyond what KubeVirt gives it.
  Bytes owedToPod() const { return (onPod ? total - base : Bytes()) + totalGrowth(); }
  bool operator==(const Ledger&) const = default;
};

/// Fails on a version that is not known, and on numbers that do not add up.
Result<Ledger> parseLedger(std::string_view json);
std::string toJson(const Ledger& ledger);

/// The ledger among these annotations, if there is one that reads.
std::optional<Ledger> ledgerOf(const Labels& annotations);

/// What a launcher's copy of the ledger owes it, if the webhook did not add that when the pod was made.
Bytes unappliedOverheadOf(const Labels& podAnnotations);

}  // namespace vmfit::api
