#pragma once

#include <chrono>

#include "core/base/timestamp.h"

namespace vmfit {

inline Timestamp presentTime() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

}  // namespace vmfit
