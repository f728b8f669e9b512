#pragma once

#include <cstdint>
#include <optional>

#include "core/api/field.h"
#include "core/base/timestamp.h"

namespace vmfit::api {

std::optional<Timestamp> readTimestamp(const Field& field);

/// In Unix seconds by the API server's clock, like `specTimeOf`. Zero for an object that it has not stored.
std::int64_t creationTimeOf(const Field& object);

/// The last write by anyone who manages a field of its spec. For one that was edited at an unknown
/// time, the end of time.
std::int64_t specTimeOf(const Field& object);

}  // namespace vmfit::api
