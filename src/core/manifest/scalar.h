#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/manifest/value.h"

namespace vmfit::manifest {

struct Scalar {
  Value::Type type = Value::Type::String;
  std::string_view text;
};

/// Whether an unquoted scalar can be neither a number nor a word such as `yes`, as is true of most.
inline bool isPlainlyText(std::string_view text) {
  if (text.empty() || text.front() < 'A' || text.front() > 'z') return false;
  switch (text.front() | 0x20) {
    case 'f': return text.size() != 5;
    case 'n': return text.size() > 4 || (text.size() == 4 && (text[1] | 0x20) != 'u');
    case 'o':
    case 't':
    case 'y': return text.size() > 4;
    default: return true;
  }
}

/// What kubectl makes of an unquoted YAML scalar. The result points into `text`, `storage` or a constant.
Result<Scalar> resolvePlain(std::string_view text, std::string& storage);

/// The same for a scalar with a tag, such as "tag:yaml.org,2002:int".
Result<Scalar> resolveTagged(std::string_view tag, std::string_view text, std::string& storage);

/// A decimal number as kubectl sends it, after a trip through a double. Nothing if it is too large for one.
std::optional<std::string> respellAsDouble(std::string_view decimal);

}  // namespace vmfit::manifest
