#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/api/object.h"

namespace vmfit::input {

/// The workloads that a command line names, by `vm/NAME` and by `-l`. An empty one includes all.
struct Selection {
  struct Name {
    const api::Kind* kind = nullptr;
    std::string name;  ///< Empty for all of the kind.
  };

  std::vector<Name> names;
  api::Selector labels;
  std::string labelQuery;  ///< As typed, for the API server.

  bool includes(const api::Meta& meta) const;
};

/// As kubectl takes them: `vm/a vmi/b`, `vm a b`, or `vms`; and `a=b,c!=d,e in (f,g),!h`.
Result<Selection> parseSelection(std::span<const std::string> arguments, std::string_view labelQuery);

}  // namespace vmfit::input
