#include "core/admission/gate.h"

#include "core/manifest/json.h"
#include "core/sizing/gate.h"

namespace vmfit::admission {
namespace {

using manifest::JsonWriter;

/// Fit for the `restricted` Pod Security level, whoever the launcher runs as. The seccomp profile is
/// the one that KubeVirt sets for the whole pod.
constexpr std::string_view kSecurityContext =
    R"({"runAsNonRoot":true,"runAsUser":65532,"allowPrivilegeEscalation":false,"readOnlyRootFilesystem":true,)"
    R"("capabilities":{"drop":["ALL"]}})";

void writeResources(JsonWriter& json, const api::ResourceList& resources) {
  json.beginObject();
  for (const auto& [name, quantity] : resources) json.member(name, quantity.str());
  json.endObject();
}

/// A startup probe, because it runs until it has passed and then never again. It is a command, because the
/// pod's address passes to the guest. One run waits for the gate, so that few processes are started.
void writeProbe(JsonWriter& json, std::chrono::seconds timeLimit) {
  json.beginObject();
  json.key("exec").raw(R"({"command":["/usr/bin/vmfit","gate","--probe"]})");
  json.member("periodSeconds", 1).member("timeoutSeconds", timeLimit.count() + 30);
  // Reaching this would end the gate, and with it any chance of a start.
  json.member("failureThreshold", 1000);
  json.endObject();
}

void writeGate(JsonWriter& json, const api::Container& gate, const GateSettings& settings) {
  json.beginObject().member("name", gate.name);
  json.member("image", settings.image).member("imagePullPolicy", "IfNotPresent");
  json.key("args").beginArray().value("gate");
  json.value(fmt::format("--time-limit={}s", settings.timeLimit.count())).endArray();
  writeProbe(json.key("startupProbe"), settings.timeLimit);
  writeResources(json.key("resources").beginObject().key("requests"), gate.resources.requests);
  writeResources(json.key("limits"), gate.resources.limits);
  json.endObject();
  json.key("securityContext").raw(kSecurityContext);
  json.member("terminationMessagePolicy", "FallbackToLogsOnError").endObject();
}

}  // namespace

void addGate(api::JsonPatch& patch, const manifest::Value& pod, api::PodSpec& spec,
             const GateSettings& settings) {
  if (spec.find(sizing::kGateContainer) != nullptr) return;
  std::string container;
  JsonWriter json(container);
  writeGate(json, spec.containers.emplace_back(sizing::gateContainer()), settings);
  // Last, so that the kubelet starts it after `compute`.
  api::appendContainer(patch, pod, container);
}

}  // namespace vmfit::admission
