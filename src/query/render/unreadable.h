#pragma once

#include <string>

#include "core/api/meta.h"

namespace vmfit::render {

/// Input that could not be read, and so was not checked.
struct Unreadable {
  api::Source source;
  std::string message;
};

}  // namespace vmfit::render
