#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/api/enum_names.h"
#include "core/api/labels.h"
#include "core/base/amount.h"
#include "core/base/timestamp.h"

namespace vmfit::api {

/// On a Namespace or a VMI, "true" asks for rescue. The VMI's own comes first.
inline constexpr std::string_view kRescueLabel = "vmfit.io/rescue";
/// In the ledger's `growth`.
inline constexpr std::string_view kRescueShare = "rescue";

bool wantsRescue(const Labels& vmi, const Labels& ns);

/// A container that is running out of memory, as the agent has measured it.
struct Shortage {
  std::string container;
  Bytes limit;  ///< Its cgroup's.
  Bytes use;    ///< What it will hold, caches aside, once the guest has touched all its RAM.
  Bytes perSecond;

  Bytes room() const { return limit - use; }
  bool operator==(const Shortage&) const = default;
};

/// Rescues of one container between which its growth has not slowed.
struct Streak {
  std::int64_t count = 0;
  Timestamp first;
  Timestamp last;
  Bytes lastStep;
  Bytes perHour;  ///< Between the first two.

  bool operator==(const Streak&) const = default;
};

/// What the controller has decided about a container at one limit. Its sizes are absolute, so carrying it
/// out twice changes nothing.
struct RescueDecision {
  enum class Outcome : std::uint8_t {
    Granted,  ///< And still to be carried out.
    Rescued,
    Capped,
    Blocked,  ///< By something that may pass, such as a quota.
    Refused,  ///< By the API server or the kubelet, after it was granted.
    Leak,
  };

  std::string container;
  Outcome outcome = Outcome::Granted;
  std::string message;
  Timestamp time;
  std::string attempt;  ///< The VM's `Machine::request` at the time.
  Bytes limit;          ///< Like `request`, before the step.
  Bytes request;
  Bytes step;
  Bytes requestStep;
  Bytes given;  ///< By all rescues, this one included unless it was refused.
  Streak streak;

  bool operator==(const RescueDecision&) const = default;
};

/// A vmfit.io RescueRequest, named after its VMI. The agent writes its spec, and the controller its status.
struct RescueRequest {
  std::string ns;
  std::string name;
  std::string version;
  std::string instanceUid;
  std::string podUid;
  Bytes guest;  ///< The size that the shortages were measured with.
  std::vector<Shortage> shortages;

  std::string judgedPodUid;
  std::vector<RescueDecision> verdicts;  ///< The latest for each container of that pod.

  bool operator==(const RescueRequest&) const = default;
};

RescueRequest readRescueRequest(const Field& object);
/// The whole object. It also serves as a merge patch of the spec, if it has no version and no verdicts.
std::string toJson(const RescueRequest& request);

}  // namespace vmfit::api
