#include "io/daemon/holds.h"

#include <vector>

#include "core/api/running.h"

namespace vmfit::daemon {
namespace {

using api::Hold;

constexpr kube::Resource kAccessReviews{"authorization.k8s.io/v1", "SelfSubjectAccessReview",
                                        "selfsubjectaccessreviews"};

/// One write, so that it takes no right but `patch`. A VMI that is gone or no longer has this hold is no
/// error.
kube::Reply<void> removeHold(kube::Client& client, const kube::Address& vmi, Hold hold,
                             const std::stop_token& stop) {
  std::string key(api::kHoldAnnotation);
  key.replace(key.find('/'), 1, "~1");
  const std::string patch =
      fmt::format(R"([{{"op":"test","path":"/metadata/annotations/{0}","value":"{1}"}},)"
                  R"({{"op":"remove","path":"/metadata/annotations/{0}"}}])",
                  key, valueOf(hold));
  const auto reply = client.patch(vmi, kube::PatchType::Json, patch, kube::DryRun::No, stop);
  if (reply || reply.error().isNotFound()) return {};
  // The API server's answer to a test that fails. A webhook's refusal has a message of its own.
  const bool hasNoSuchHold =
      reply.error().code == 422 && reply.error().message.find("denied") == std::string::npos;
  return hasNoSuchHold ? kube::Reply<void>() : tl::unexpected(reply.error());
}

}  // namespace

kube::Reply<void> releaseHoldOf(kube::Client& client, const std::string& ns, const std::string& name,
                                const std::stop_token& stop) {
  return removeHold(client, {kube::kVirtualMachineInstances, ns, name}, Hold::Resizing, stop);
}

Result<std::map<std::string, Result<void>>> releaseAllHolds(kube::Client& client, HalfRecorded halfRecorded,
                                                            const std::stop_token& stop) {
  std::vector<std::pair<kube::Address, Hold>> held;
  const auto take = [&](const manifest::Value& vmi) {
    api::Reading reading{vmi};
    const Hold hold = api::readHold(api::Field(reading)["metadata"]);
    if (!isOurs(hold) || (hold == Hold::Adopting && halfRecorded == HalfRecorded::Keep)) return;
    held.emplace_back(
        kube::Address{kube::kVirtualMachineInstances, std::string(kube::metadataOf(vmi, "namespace")),
                      std::string(kube::metadataOf(vmi, "name"))},
        hold);
  };
  const auto listed = client.list({kube::kVirtualMachineInstances}, take, stop);
  if (!listed && !listed.error().isNotFound()) return fail(listed.error());

  std::map<std::string, Result<void>> outcomes;
  for (const auto& [vmi, hold] : held) {
    const auto reply = removeHold(client, vmi, hold, stop);
    outcomes[vmi.ns + "/" + vmi.name] = reply ? Result<void>() : fail(reply.error());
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
