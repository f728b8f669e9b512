#include "query/doctor/definitions.h"

#include "core/manifest/document.h"
#include "shipped_crds.h"

namespace vmfit::doctor {
namespace {

using api::Field;

void addSchema(Outline& outline, const std::string& path, const Field& schema) {
  for (const Field choice : schema["enum"].items())
    outline.insert(fmt::format("{}={}", path, choice.node()->text));
  for (const Field rule : schema["x-kubernetes-validations"].items())
    outline.insert(fmt::format("{} rule \"{}\"", path, rule["message"].text()));
  for (const Field property : schema["properties"].members()) {
    addSchema(outline, *outline.insert(fmt::format("{}.{}", path, property.key())).first, property);
  }
  if (schema["items"].isSet()) addSchema(outline, path + "[]", schema["items"]);
}

}  // namespace

Outline readOutline(const Field& definition) {
  Outline outline;
  for (const Field version : definition["spec"]["versions"].items()) {
    if (!version["served"].isTrue()) continue;
    const std::string_view name = version["name"].text();
    addSchema(outline, fmt::format("{} ", name), version["schema"]["openAPIV3Schema"]);
    for (const Field each : version["subresources"].members())
      outline.insert(fmt::format("{} subresource {}", name, each.key()));
    for (const Field each : version["selectableFields"].items())
      outline.insert(fmt::format("{} selection by {}", name, each["jsonPath"].text()));
  }
  return outline;
}

std::map<std::string, Outline> shippedOutlines() {
  std::map<std::string, Outline> outlines;
  for (const std::string_view text : kShippedCrds) {
    const manifest::Document document = manifest::parseYaml(text).value();
    api::Reading reading{document.root()};
    const Field definition(reading);
    outlines[definition["metadata"]["name"].string()] = readOutline(definition);
  }
  return outlines;
}

}  // namespace vmfit::doctor
