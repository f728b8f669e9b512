#pragma once

#include <string>
#include <string_view>

#include "core/api/field.h"
#include "core/manifest/document.h"

namespace vmfit::api {

template <typename Reader>
auto read(const Reader& reader, std::string_view yaml) {
  return readWith(reader, manifest::parseYaml(yaml).value().root()).value();
}

/// Empty if it reads.
template <typename Reader>
std::string errorOf(const Reader& reader, std::string_view yaml) {
  const auto result = readWith(reader, manifest::parseYaml(yaml).value().root());
  return result ? "" : result.error().message;
}

}  // namespace vmfit::api
