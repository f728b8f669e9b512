#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/base/amount.h"
#include "core/base/text.h"

// The kernel's files are lines of words.
namespace vmfit::linux {

inline constexpr Bytes kUnlimited{INT64_MAX};

/// Removes and returns the first word.
std::string_view takeWord(std::string_view& text);
/// Nothing unless the whole word is a number that is not negative.
std::optional<std::int64_t> numberIn(std::string_view word, int base = 10);
/// The rest of the first line that starts with `key` and a blank.
std::optional<std::string_view> lineAfter(std::string_view text, std::string_view key);
/// The number that follows `key`, as in "oom_kill 3" and "VmLck:  12 kB".
std::optional<std::int64_t> numberAfter(std::string_view text, std::string_view key);
/// That number in this unit. Nothing above 64Pi, so that a sum of such sizes cannot overflow.
std::optional<Bytes> sizeAfter(std::string_view text, std::string_view key, Bytes unit = Bytes(1));
/// A number of bytes, or `kUnlimited` for the word that the file uses to say so.
std::optional<Bytes> limitIn(std::string_view word, std::string_view unlimited);

}  // namespace vmfit::linux
