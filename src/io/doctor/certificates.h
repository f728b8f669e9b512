#pragma once

#include <optional>
#include <string_view>

#include "query/doctor/cluster_info.h"

namespace vmfit::doctor {

/// Of the first certificate in this PEM, if it has one.
std::optional<Lifetime> lifetimeOfServing(std::string_view pem);

/// Verifies as the API server does. `servingPem` may be followed by its issuers, or be empty.
Trust trustOf(const Webhook& webhook, std::string_view servingPem);

}  // namespace vmfit::doctor
