#pragma once

#include <string>
#include <utility>

#include <fmt/core.h>
#include <tl/expected.hpp>

namespace vmfit {

/// Why something could not be done, in words for the user.
struct Error {
  std::string message;
  int line = 0;            ///< In the input, from 1; 0 where no line is to blame.
  bool overLimit = false;  ///< The input is too large or too deep, so another way to read it will not help.
};

template <typename T>
using Result = tl::expected<T, Error>;

template <typename... Args>
tl::unexpected<Error> fail(fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(Error{fmt::format(format, std::forward<Args>(args)...)});
}

inline tl::unexpected<Error> fail(Error error) { return tl::unexpected(std::move(error)); }

}  // namespace vmfit
