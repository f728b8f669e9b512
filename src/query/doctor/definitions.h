#pragma once

#include <map>
#include <string>

#include "core/api/field.h"
#include "query/doctor/observations.h"

namespace vmfit::doctor {

/// Of a CustomResourceDefinition. An API server silently drops a field that is not in it.
Outline readOutline(const api::Field& definition);

/// Those of the chart that this program was built with, by name.
std::map<std::string, Outline> shippedOutlines();

}  // namespace vmfit::doctor
