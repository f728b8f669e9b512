#pragma once

#include <optional>
#include <string_view>

#include "query/doctor/observations.h"

namespace vmfit::cli {

/// Of the first certificate in this PEM, if it has one.
std::optional<doctor::Lifetime> lifetimeOfServing(std::string_view pem);

/// Verifies as the API server does. `servingPem` may be followed by its issuers, or be empty.
doctor::Trust trustOf(const doctor::Webhook& webhook, std::string_view servingPem);

}  // namespace vmfit::cli
