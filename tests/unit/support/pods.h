#pragma once

#include <gmock/gmock.h>

#include "core/api/field.h"
#include "core/api/limit_range.h"
#include "core/api/pod.h"
#include "core/api/runtime_class.h"
#include "core/manifest/document.h"

// Pods and the objects around them, from YAML.
namespace vmfit::test {

template <typename Reader>
auto tryYaml(const Reader& reader, std::string_view yaml) {
  return api::readWith(reader, manifest::parseYaml(yaml).value().root());
}

inline Quantity quantity(std::string_view text) { return Quantity::parse(text).value(); }

inline api::PodSpec podSpec(std::string_view yaml) { return tryYaml(api::readPodSpec, yaml).value(); }

/// A container with these limits and no requests, for a list in flow style.
inline std::string limited(std::string_view name, std::string_view limits, std::string_view more = "") {
  return fmt::format("{{name: {}, resources: {{limits: {{{}}}}}, {}}}", name, limits, more);
}

/// One range, named "range", with these items.
inline std::vector<api::LimitRange> limitRanges(std::string_view items) {
  auto range = tryYaml(api::readLimitRange, fmt::format("spec: {{limits: [{}]}}", items)).value();
  range.meta.ref.name = "range";
  return {range};
}

/// A class with this memory overhead, and `vmfit.io/kata-NAME` annotations given as "NAME: value, ...".
inline api::RuntimeClass kataClass(std::string_view handler, Bytes overhead, std::string_view settings = "") {
  api::RuntimeClass made{.handler = std::string(handler), .overhead = {{api::kMemory, overhead}}};
  made.meta.ref.name = handler;
  const auto document = manifest::parseYaml(fmt::format("{{{}}}", settings)).value();
  for (const auto& each : document.root().children) {
    made.meta.annotations.set(fmt::format("vmfit.io/kata-{}", each.key), each.text);
  }
  return made;
}

}  // namespace vmfit::test

namespace vmfit {

// NOLINTBEGIN(readability-identifier-naming): GoogleTest looks for this name
inline void PrintTo(const Quantity& quantity, std::ostream* out) { *out << quantity.str(); }
inline void PrintTo(Bytes bytes, std::ostream* out) { *out << precise(bytes); }
// NOLINTEND(readability-identifier-naming)

}  // namespace vmfit
