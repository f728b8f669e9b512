#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <unordered_map>

#include "core/api/meta.h"

namespace vmfit::api {

/// Objects of one name and different kinds are too few to be worth hashing the kind.
inline std::size_t hashOfName(std::string_view ns, std::string_view name) {
  return std::hash<std::string_view>()(name) * 31 + std::hash<std::string_view>()(ns);
}

struct RefHash {
  std::size_t operator()(const ObjectRef& ref) const { return hashOfName(ref.ns, ref.name); }
};

/// For a whole fleet. It copies no name, so the objects must outlive it.
template <typename T>
using ByRef =
    std::unordered_map<std::reference_wrapper<const ObjectRef>, T, RefHash, std::equal_to<ObjectRef>>;

}  // namespace vmfit::api
