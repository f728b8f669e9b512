#include "core/api/bound_pod.h"

#include "core/api/owner.h"
#include "core/api/phase.h"
#include "core/base/text.h"

namespace vmfit::api {

BoundPod::OnDrain onDrainUnder(std::string_view ownerKind) {
  // A Node owns the mirror of a static pod, and a launcher the pod that attaches its volumes.
  if (isAnyOf(ownerKind, {"DaemonSet", "Node"})) return BoundPod::OnDrain::Stays;
  return isAnyOf(ownerKind, {"", "Pod"}) ? BoundPod::OnDrain::Ends : BoundPod::OnDrain::IsReplaced;
}

std::optional<BoundPod> readBoundPod(const Field& pod) {
  if (pod["spec"]["nodeName"].text().empty() || hasEnded(pod)) return std::nullopt;
  const auto owner = controllerOf(pod);
  const std::string_view ownerKind = owner ? (*owner)["kind"].text() : "";
  const bool mirror = pod["metadata"]["annotations"]["kubernetes.io/config.mirror"].present();
  return BoundPod{.spec = readPodSpec(pod["spec"]), .onDrain = onDrainUnder(mirror ? "Node" : ownerKind)};
}

}  // namespace vmfit::api
