#pragma once

#include <memory>
#include <string>

#include "core/api/labels.h"

namespace vmfit::api {

/// Where something was written. Objects from a cluster have no file.
struct Source {
  std::shared_ptr<const std::string> file;
  int line = 0;

  /// The same file at a field's line, if that is known.
  Source at(int fieldLine) const { return {file, fieldLine > 0 ? fieldLine : line}; }
};

struct ObjectRef {
  std::string kind;
  std::string ns;  ///< Empty for cluster-scoped kinds.
  std::string name;

  /// "tenant/db", or just the name.
  std::string qualifiedName() const { return ns.empty() ? name : ns + "/" + name; }
  auto operator<=>(const ObjectRef&) const = default;
};

/// What every object has. The readers of single kinds leave it to `readObject`.
struct Meta {
  ObjectRef ref;
  Labels labels;
  Labels annotations;
  std::string node;  ///< Where a Pod or a VMI runs; else empty.
  Source source;
  bool terminating = false;
};

}  // namespace vmfit::api
