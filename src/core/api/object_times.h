#pragma once

#include <cstdint>

#include "core/api/field.h"

// When an object was written, in Unix seconds by the API server's clock. Zero for one that it has not stored.
namespace vmfit::api {

std::int64_t creationTimeOf(const Field& object);

/// The last write by anyone who manages a field of its spec. For one that was edited at an unknown
/// time, the end of time.
std::int64_t specTimeOf(const Field& object);

}  // namespace vmfit::api
