#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "core/api/context.h"
#include "core/manifest/document.h"

// Whole objects, from YAML.
namespace vmfit::test {

inline api::Object objectOf(std::string_view yaml) {
  const auto document = manifest::parseYaml(yaml).value();
  const manifest::Value& root = document.root();
  return api::readObject(root, {.apiVersion = root.stringAt("apiVersion"),
                                .kind = root.stringAt("kind"),
                                .defaultNamespace = "tenant"})
      .value()
      .value();
}

inline api::Context contextOf(std::initializer_list<std::string> objects) {
  api::Context context;
  for (const std::string& yaml : objects) context.add(std::get<api::ContextObject>(objectOf(yaml)));
  return context;
}

inline std::string object(std::string_view kind, std::string_view name, std::string_view body,
                          std::string_view metadata = "") {
  return fmt::format("{{apiVersion: {}, kind: {}, metadata: {{name: {}, {}}}, {}}}",
                     api::kindNamed(kind)->apiVersion, kind, name, metadata, body);
}

/// With the binding plugin "vdpa" registered.
inline std::string kubevirt(std::string_view version, std::string_view gates = "") {
  return object("KubeVirt", "kubevirt",
                fmt::format("spec: {{configuration: {{developerConfiguration: {{featureGates: [{}]}}, "
                            "network: {{binding: {{vdpa: {{}}}}}}}}}}, "
                            "status: {{observedKubeVirtVersion: {}}}",
                            gates, version),
                "namespace: kubevirt");
}

inline std::string virtualMachine(std::string_view domain, std::string_view metadata = "") {
  return object("VirtualMachine", "vm",
                fmt::format("spec: {{template: {{spec: {{domain: {{{}}}}}}}}}", domain), metadata);
}

}  // namespace vmfit::test
