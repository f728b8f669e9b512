#include "io/daemon/holds.h"

#include <vector>

#include "core/api/patches.h"

namespace vmfit::daemon {
namespace {

using api::Hold;

constexpr kube::Resource kAccessReviews{"authorization.k8s.io/v1", "SelfSubjectAccessReview",
                                        "selfsubjectaccessreviews"};

/// One write, so that it takes no right but `patch`. A VMI that is gone or no longer has this hold is no
/// error.
kube::Reply<void> removeHold(kube::Client& client, const kube::Key& vmi, Hold hold,
                             const std::stop_token& stop) {
  const auto reply = client.patch({kube::kVirtualMachineInstances, vmi.ns, vmi.name}, kube::PatchType::Json,
                                  holdRemovalPatch(hold), kube::DryRun::No, stop);
  if (reply || reply.error().isNotFound()) return {};
  // The API server's answer to a test that fails. A webhook's refusal has a message of its own.
  const bool hasNoSuchHold =
      reply.error().code == 422 && reply.error().message.find("denied") == std::string::npos;
  return hasNoSuchHold ? kube::Reply<void>() : tl::unexpected(reply.error());
}

}  // namespace

kube::Reply<void> releaseHoldOf(kube::Client& client, const kube::Key& vmi, const std::stop_token& stop) {
  return removeHold(client, vmi, Hold::Resizing, stop);
}

Result<std::map<std::string, Result<void>>> releaseAllHolds(kube::Client& client, HalfRecorded halfRecorded,
                                                            const std::stop_token& stop) {
  std::vector<std::pair<kube::Key, Hold>> held;
  const auto take = [&](const manifest::Value& vmi) {
    const Hold hold = api::holdOf(vmi);
    if (hold == Hold::Resizing || (hold == Hold::Adopting && halfRecorded == HalfRecorded::Release))
      held.emplace_back(kube::keyOf(vmi), hold);
  };
  const auto listed = client.list({kube::kVirtualMachineInstances}, take, stop);
  if (!listed && !listed.error().isNotFound()) return fail(listed.error());

  std::map<std::string, Result<void>> outcomes;
  for (const auto& [vmi, hold] : held) {
    const auto reply = removeHold(client, vmi, hold, stop);
    outcomes[vmi.qualifiedName()] = reply ? Result<void>() : fail(reply.error());
  }
  return outcomes;
}

bool isDeniedToReleaseHolds(kube::Client& client) {
  const auto review = client.create(kAccessReviews, "", R"({"apiVersion":"authorization.k8s.io/v1",
    "kind":"SelfSubjectAccessReview","spec":{"resourceAttributes":
    {"verb":"patch","group":"kubevirt.io","resource":"virtualmachineinstances"}}})");
  if (!review) return false;
  api::Reading reading{review->root()};
  return !api::Field(reading)["status"]["allowed"].isTrue();
}

}  // namespace vmfit::daemon
