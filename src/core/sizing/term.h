#pragma once

#include <span>
#include <string>

#include "core/base/amount.h"

namespace vmfit::sizing {

/// One named part of a total, with the field or setting that caused it.
struct Term {
  std::string name;
  Bytes bytes;
  std::string because;
};

inline Bytes sumOf(std::span<const Term> terms) {
  Bytes sum;
  for (const Term& term : terms) sum += term.bytes;
  return sum;
}

}  // namespace vmfit::sizing
