#pragma once

#include <cstdint>
#include <vector>

#include "core/api/enum_names.h"
#include "core/api/meta.h"
#include "core/api/resources.h"

namespace vmfit::api {

struct LimitRange {
  enum class Type : std::uint8_t { Container, Pod };

  struct Item {
    Type type = Type::Container;
    ResourceList min;
    ResourceList max;
    ResourceList maxRatio;
    ResourceList defaultLimit;
    ResourceList defaultRequest;
    int line = 0;
  };

  Meta meta;
  std::vector<Item> items;  ///< Those that bear on pods, as the API server stores them.
};

LimitRange readLimitRange(const Field& object);

}  // namespace vmfit::api
