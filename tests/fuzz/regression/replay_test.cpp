#include <cstddef>
#include <cstdint>
#include <vector>

#include "seed.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

/// libFuzzer's, which the custom mutators name. Nothing is mutated here.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* /*data*/, std::size_t size, std::size_t /*most*/) {
  return size;
}

namespace vmfit::fuzz {
namespace {

// A target aborts where one of its properties does not hold.
TEST(FuzzTarget, HoldsForEachSeedWholeAndCutShort) {
  constexpr std::size_t kStride = 7;
  int seeds = 0;
  for (const auto& entry : std::filesystem::directory_iterator(VMFIT_SEEDS)) {
    const std::string bytes = seed(entry.path());
    for (std::size_t cut = 0; cut < bytes.size(); cut += kStride) {
      // A block of its own, so that ASan sees a read past its end.
      const std::vector<std::uint8_t> input(bytes.begin(), bytes.end() - static_cast<std::ptrdiff_t>(cut));
      EXPECT_EQ(LLVMFuzzerTestOneInput(input.data(), input.size()), 0) << entry.path();
    }
    ++seeds;
  }
  EXPECT_GT(seeds, 0);
}

}  // namespace
}  // namespace vmfit::fuzz
