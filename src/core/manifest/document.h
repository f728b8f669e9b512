#pragma once

#include <memory>
#include <memory_resource>
#include <string_view>
#include <utility>

#include "core/base/result.h"
#include "core/manifest/limits.h"
#include "core/manifest/value.h"

namespace vmfit::manifest {

/// A parsed tree with all its text. Moving a document leaves its nodes, the root included, where they are.
class Document {
 public:
  using Arena = std::pmr::monotonic_buffer_resource;

  Document(std::unique_ptr<Arena> arena, const Value* root) : arena_(std::move(arena)), root_(root) {}

  const Value& root() const { return *root_; }

 private:
  std::unique_ptr<Arena> arena_;
  const Value* root_;
};

// Of two equal keys the last wins, as in kubectl. Errors give a line and never quote the input.

/// Exactly one JSON value.
Result<Document> parseJson(std::string_view text, const ParseOptions& options = {});

/// One YAML document, with kubectl's YAML 1.1 scalars, anchors and merge keys. An empty one is null.
Result<Document> parseYaml(std::string_view text, const ParseOptions& options = {});

/// Whether the text defines an anchor, up to any error or limit.
bool hasYamlAnchor(std::string_view text);

}  // namespace vmfit::manifest
