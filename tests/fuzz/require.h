#pragma once

#include <cstdio>
#include <cstdlib>

namespace vmfit::fuzz {

/// Turns a broken promise into a crash, which libFuzzer saves with its input.
inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "does not hold: %s\n", promise);
  std::abort();
}

}  // namespace vmfit::fuzz
