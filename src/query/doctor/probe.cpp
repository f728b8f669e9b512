#include "query/doctor/probe.h"

#include "core/api/ledger.h"
#include "core/manifest/json.h"

namespace vmfit::doctor {
namespace {

/// The webhook writes a new VMI's ledger itself, or removes it.
constexpr std::string_view kFalseLedger = "probe";

constexpr std::string_view kVmiSpec = R"({"domain":{"devices":{},"memory":{"guest":"128Mi"}}})";
/// Fit for the `restricted` Pod Security level, and for a quota that counts limits.
constexpr std::string_view kPodSpec =
    R"({"containers":[{"name":"compute","image":"vmfit-doctor","resources":{"limits":{"cpu":"100m","memory":"128Mi"}},)"
    R"("securityContext":{"runAsNonRoot":true,"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},)"
    R"("seccompProfile":{"type":"RuntimeDefault"}}}]})";

}  // namespace

std::string probeManifest(ProbeKind kind) {
  const bool isPod = kind == ProbeKind::Pod;
  std::string text;
  manifest::JsonWriter json(text);
  json.beginObject().member("apiVersion", isPod ? "v1" : "kubevirt.io/v1");
  json.member("kind", isPod ? "Pod" : "VirtualMachineInstance");
  json.key("metadata").beginObject().member("generateName", "vmfit-doctor-");
  if (isPod) json.key("labels").raw(R"({"kubevirt.io":"virt-launcher"})");
  // The webhook adds to a launcher the overhead that its ledger lists.
  const api::Ledger owed{.total = 1_Mi, .shares = {{"annotation/probe", 1_Mi}}, .onPod = true};
  json.key("annotations").beginObject();
  json.member(api::kLedgerAnnotation, isPod ? toJson(owed) : std::string(kFalseLedger))
      .endObject()
      .endObject();
  json.key("spec").raw(isPod ? kPodSpec : kVmiSpec).endObject();
  return text;
}

Fetched<std::string> probeNamespace(const ClusterInfo& cluster, const std::string& preferred) {
  const WebhookConfiguration& own = *ownAmong(cluster.mutating);
  if (!own.selectsNamespaces()) return preferred;
  if (!cluster.namespaces) return tl::unexpected(cluster.namespaces.error());
  std::string chosen;
  for (const auto& [name, labels] : *cluster.namespaces) {
    if (own.serves(labels) && (chosen.empty() || name == preferred)) chosen = name;
  }
  if (!chosen.empty()) return chosen;
  return tl::unexpected(
      FetchError{"the webhook serves no namespace in which to try it", "see webhook-namespaces"});
}

Probe::Outcome outcomeOfAdmission(const api::Meta& admitted) {
  const std::string* ledger = admitted.annotations.find(api::kLedgerAnnotation);
  const bool changed = admitted.ref.kind == "Pod"
                           ? admitted.annotations.contains(api::kLedgerAppliedAnnotation)
                           : ledger == nullptr || *ledger != kFalseLedger;
  return changed ? Probe::Outcome::Answered : Probe::Outcome::Untouched;
}

std::optional<Probe::Outcome> outcomeOfRefusal(std::string_view message) {
  // The API server says `admission webhook "NAME" denied the request` or `failed calling webhook "NAME": `.
  // A denial by the validating webhook says nothing of the mutating one.
  for (const std::string_view mutating : {"virtualmachineinstances", "pods"}) {
    if (message.find(fmt::format(R"("{}.vmfit.io" denied the request)", mutating)) != std::string_view::npos)
      return Probe::Outcome::Answered;
  }
  const std::size_t failure = message.find("failed calling webhook");
  if (failure != std::string_view::npos && message.find(R"(.vmfit.io": )", failure) != std::string_view::npos)
    return Probe::Outcome::CallFailed;
  return std::nullopt;
}

}  // namespace vmfit::doctor
