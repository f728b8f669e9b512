#include "core/api/ledger.h"

#include <cstddef>
#include <cstdint>

#include "core/sizing/reservation.h"
#include "json_mutator.h"
#include "require.h"

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  return vmfit::fuzz::JsonMutator(seed).mutate(data, size, most);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using vmfit::Bytes;
  using vmfit::fuzz::require;
  using vmfit::sizing::baseOf;

  const auto ledger = vmfit::api::parseLedger({reinterpret_cast<const char*>(data), size});
  if (!ledger) {
    require(!ledger.error().message.empty(), "a refusal has a reason");
    return 0;
  }
  Bytes sum = ledger->base;
  for (const auto& share : ledger->shares) sum += share.bytes;
  require(sum == ledger->total, "the base and the shares make the total");
  require(ledger->owedToPod() >= Bytes(), "a ledger takes nothing from a pod");
  require(vmfit::api::parseLedger(toJson(*ledger)) == *ledger, "what is written reads the same");
  require(baseOf(ledger->base, *ledger) == ledger->base, "the owner's manifest keeps its base");
  require(ledger->onPod || baseOf(ledger->total, *ledger) == ledger->base, "a second call keeps the base");
  return 0;
}
