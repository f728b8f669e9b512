#pragma once

#include <string_view>

#include "model/field.h"
#include "model/meta.h"

namespace vmfit::model {

/// Keeps the node of a Pod or a VMI with its annotations, under a key that no real annotation can have.
void notePlacement(const Field& object, Meta& meta);

/// The node that a Pod or a VMI runs on; empty if it has none.
std::string_view nodeOf(const Meta& meta);

}  // namespace vmfit::model
