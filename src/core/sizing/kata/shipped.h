#pragma once

#include <string_view>

#include "core/sizing/kata/profile.h"

namespace vmfit::sizing {

/// Whether a handler such as `kata-qemu-snp` has this among its dash-separated words.
bool hasWord(std::string_view handler, std::string_view word);

/// The defaults that come with the shim that this handler is most like.
KataProfile shippedProfile(std::string_view handler, bool onArm);

}  // namespace vmfit::sizing
