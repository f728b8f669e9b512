#pragma once

#include <string>

#include "core/api/meta.h"

namespace vmfit::report {

/// Input that could not be read, and so was not checked.
struct Unreadable {
  model::Source source;
  std::string message;
};

}  // namespace vmfit::report
