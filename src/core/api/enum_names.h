#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

// The enumerators of `api` are spelled as the objects in a cluster spell them, so their names are taken from
// the compiler. Renaming one therefore changes a stored format.
namespace vmfit::api {
namespace detail {

/// GCC and Clang end this function's name with "= vmfit::api::Kill::Limit::Pod]", or with a number in place
/// of "Pod" for a value that is no enumerator.
template <auto Value>
constexpr auto enumeratorName() {
  std::string_view text = __PRETTY_FUNCTION__;
  text.remove_suffix(1);
  text.remove_prefix(text.find_last_of(":) ") + 1);
  return text.front() >= 'A' ? text : std::string_view();
}

template <typename Enum, std::size_t... Earlier>
constexpr auto enumeratorNames() {
  if constexpr (enumeratorName<static_cast<Enum>(sizeof...(Earlier))>().empty()) {
    return std::array{enumeratorName<static_cast<Enum>(Earlier)>()...};
  } else {
    return enumeratorNames<Enum, Earlier..., sizeof...(Earlier)>();
  }
}

}  // namespace detail

/// For an enum that has an underlying type, and counts up from 0.
template <typename Enum>
inline constexpr auto kNamesOf = detail::enumeratorNames<Enum>();

template <typename Enum>
  requires std::is_enum_v<Enum>
constexpr std::string_view nameOf(Enum value) {
  return kNamesOf<Enum>.at(static_cast<std::size_t>(value));
}

}  // namespace vmfit::api
