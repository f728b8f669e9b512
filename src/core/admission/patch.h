#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/api/pod.h"
#include "core/manifest/value.h"

namespace vmfit::admission {

/// Edits to one object, as a JSON Patch (RFC 6902) that always applies to it: missing or null parents are
/// created, and an edit that changes nothing, or names an item past a list's end, is left out.
class JsonPatch {
 public:
  /// Keys as they are, unescaped: {"metadata", "annotations", "vmfit.io/ledger"}. Never empty. An index
  /// counts the items of the original list.
  using Path = std::vector<std::string>;

  struct Edit {
    enum class Kind : std::uint8_t { Keep, Set, Remove };

    std::string key;
    Kind kind = Kind::Keep;
    std::string json;
    std::vector<Edit> children;
  };

  explicit JsonPatch(const manifest::Value& original) : original_(&original) {}

  void set(const Path& path, std::string_view text);
  void set(const Path& path, const Quantity& quantity) { set(path, quantity.str()); }
  /// For numbers, booleans, lists and maps.
  void setJson(const Path& path, std::string json);
  void remove(const Path& path);

  std::string toJson() const;

 private:
  Edit& replace(const Path& path, Edit::Kind kind);

  const manifest::Value* original_;
  Edit root_;
};

JsonPatch::Path annotationPath(std::string_view key);

/// Writes how the requests and limits under `path` differ.
void writeResourceChanges(JsonPatch& patch, const JsonPatch::Path& path, const api::Resources& before,
                          const api::Resources& after);

/// The same for `container`, which is an element of `pod.containers`, in a patch of that Pod.
void writeContainerChanges(JsonPatch& patch, const api::PodSpec& pod, const api::Container& container,
                           const api::Resources& after);

/// Writes how `after` differs from `before` in resources, overhead and class, into a patch of a Pod. Both
/// have that Pod's containers.
void writePodChanges(JsonPatch& patch, const api::PodSpec& before, const api::PodSpec& after);

/// Writes how the annotations differ, and leaves alone those that are in neither.
void writeAnnotationChanges(JsonPatch& patch, const api::Labels& before, const api::Labels& after);

}  // namespace vmfit::admission
