#include "core/api/component.h"

#include <algorithm>

namespace vmfit::api {
namespace {

/// An injected sidecar may stand before it.
std::optional<Field> ownContainer(const Field& pod) {
  const Field::Range containers = pod["spec"]["containers"].items();
  for (const Field container : containers) {
    if (container["name"].text() == pod["metadata"]["labels"]["app.kubernetes.io/component"].text())
      return container;
  }
  return containers.empty() ? std::nullopt : std::optional(*containers.begin());
}

void addSchema(CrdFields& fields, const std::string& path, const Field& schema) {
  for (const Field choice : schema["enum"].items())
    fields.insert(fmt::format("{}={}", path, choice.node()->text));
  for (const Field rule : schema["x-kubernetes-validations"].items())
    fields.insert(fmt::format("{} rule \"{}\"", path, rule["message"].text()));
  for (const Field property : schema["properties"].members()) {
    addSchema(fields, *fields.insert(fmt::format("{}.{}", path, property.key())).first, property);
  }
  if (schema["items"].isSet()) addSchema(fields, path + "[]", schema["items"]);
}

}  // namespace

std::optional<std::string_view> Component::flag(std::string_view name) const {
  for (const std::string_view argument : arguments) {
    if (argument.substr(0, argument.find('=')) == name)
      return argument.substr(std::min(name.size() + 1, argument.size()));
  }
  return std::nullopt;
}

Component readComponent(const Field& object) {
  const Field pod = object["spec"]["template"];
  Component component{.wanted = object["spec"]["replicas"].count().value_or(0),
                      .ready = object["status"]["readyReplicas"].count().value_or(0),
                      .outdated = object["status"]["replicas"].count().value_or(0) -
                                  object["status"]["updatedReplicas"].count().value_or(0)};
  if (const auto container = ownContainer(pod)) {
    component.image = (*container)["image"].text();
    component.arguments = (*container)["args"].strings();
  }
  for (const Field volume : pod["spec"]["volumes"].items()) {
    if (volume["name"].text() == "tls") component.mountedSecret = volume["secret"]["secretName"].text();
  }
  return component;
}

AgentPod readAgentPod(const Field& pod) {
  AgentPod agent{.node = pod["spec"]["nodeName"].string(),
                 .name = pod["metadata"]["name"].string(),
                 .phase = pod["status"]["phase"].string()};
  if (const auto container = ownContainer(pod)) {
    agent.image = (*container)["image"].text();
    for (const Field port : (*container)["ports"].items()) {
      if (port["name"].text() == "metrics") agent.metricsPort = port["containerPort"].count().value_or(0);
    }
  }
  for (const Field condition : pod["status"]["conditions"].items()) {
    if (condition["type"].text() == "Ready") agent.ready = condition["status"].text() == "True";
  }
  return agent;
}

CrdFields readCrdFields(const Field& definition) {
  CrdFields fields;
  for (const Field version : definition["spec"]["versions"].items()) {
    if (!version["served"].isTrue()) continue;
    const std::string_view name = version["name"].text();
    addSchema(fields, fmt::format("{} ", name), version["schema"]["openAPIV3Schema"]);
    for (const Field each : version["subresources"].members())
      fields.insert(fmt::format("{} subresource {}", name, each.key()));
    for (const Field each : version["selectableFields"].items())
      fields.insert(fmt::format("{} selection by {}", name, each["jsonPath"].text()));
  }
  return fields;
}

std::string_view secretValue(const Field& secret, std::string_view key) { return secret["data"][key].text(); }

}  // namespace vmfit::api
