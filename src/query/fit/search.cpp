#include "query/fit/search.h"

#include <algorithm>

#include "core/base/bisect.h"

namespace vmfit::fit {
namespace {

constexpr auto kBrief = rules::Wording::RuleOnly;
constexpr auto kInWords = rules::Wording::Full;

struct Refused {
  std::int64_t at;
  std::string_view rule;
};

/// A range that fits can hide between two numbers only if different rules refuse them.
std::optional<std::int64_t> fitBetween(const Refused& low, const Refused& high, const Probe& probe) {
  if (low.rule == high.rule || high.at - low.at < 2) return std::nullopt;
  const std::int64_t at = low.at + (high.at - low.at) / 2;
  const auto obstacle = probe(at, kBrief);
  if (!obstacle) return at;
  const Refused middle{at, obstacle->rule};
  const auto above = fitBetween(middle, high, probe);
  return above ? above : fitBetween(low, middle, probe);
}

std::optional<std::int64_t> anyThatFits(Refused above, const Probe& probe) {
  for (std::int64_t at = above.at / 2; at > 0; at /= 2) {
    const auto obstacle = probe(at, kBrief);
    if (!obstacle) return at;
    const Refused here{at, obstacle->rule};
    if (const auto found = fitBetween(here, above, probe)) return found;
    above = here;
  }
  return std::nullopt;
}

}  // namespace

Bound<std::int64_t> largestThatFits(std::int64_t guess, std::int64_t most, const Probe& probe) {
  const auto atMost = probe(most, kBrief);
  if (!atMost) return {most};
  guess = std::clamp<std::int64_t>(guess, 1, most);
  const auto atGuess = probe(guess, kBrief);
  const auto found = atGuess ? anyThatFits({most, atMost->rule}, probe) : guess;
  if (!found) return {std::nullopt, probe(guess, kInWords)};

  const auto fits = [&](std::int64_t at) { return !probe(at, kBrief); };
  std::int64_t low = *found;
  while (low < most / 2 && fits(low * 2)) low *= 2;
  low = bisect<std::int64_t>(low, low < most / 2 ? low * 2 : most, 1, fits);
  return {low, probe(low + 1, kInWords)};
}

}  // namespace vmfit::fit
