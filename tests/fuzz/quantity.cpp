#include "core/base/quantity.h"

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "require.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using vmfit::Quantity;
  using vmfit::fuzz::require;

  const auto parsed = Quantity::parse({reinterpret_cast<const char*>(data), size});
  if (!parsed) {
    require(!parsed.error().message.empty(), "a refusal has a reason");
    return 0;
  }
  const auto again = Quantity::parse(parsed->str());
  require(again && *again == *parsed, "the canonical spelling has the same value");
  require((*parsed * -1 + *parsed).isZero(), "a quantity and its negative cancel");
  const Quantity whole = Quantity::of(parsed->value());
  const Quantity added = (whole - *parsed) * (parsed->isNegative() ? -1 : 1);
  require(!added.isNegative() && added < Quantity::of(1), "value() rounds away from zero by less than one");
  return 0;
}
