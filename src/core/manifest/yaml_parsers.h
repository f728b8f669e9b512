#pragma once

#include <optional>
#include <string_view>

#include "core/manifest/document.h"

// The two halves of parseYaml. Tests and the fuzzer hold the first to the second.

namespace vmfit::manifest {

/// Several times faster than libyaml, for the YAML that tools write: ASCII, block maps and lists, scalars on
/// one line, `|`, `{}` and `[]`. It declines anything else, mistakes included, so it never has to judge one.
std::optional<Document> parseSimpleYaml(std::string_view text, const ParseOptions& options);

Result<Document> parseWithLibyaml(std::string_view text, const ParseOptions& options);

/// Whether the text defines an anchor, up to any error or limit.
bool hasYamlAnchor(std::string_view text);

}  // namespace vmfit::manifest
