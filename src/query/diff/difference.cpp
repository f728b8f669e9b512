#include "query/diff/difference.h"

#include <algorithm>
#include <array>

namespace vmfit::diff {

void Footprint::add(const Footprint& each, std::int64_t times) {
  *this = {checkedAdd(pods, checkedMultiply(each.pods, times)),
           guest + each.guest * times,
           overhead + each.overhead * times,
           request + each.request * times,
           limit + each.limit * times,
           cpu + each.cpu * times,
           helpers + each.helpers * times};
}

Change::Loss Change::loss() const {
  if (!after || after->outlook >= (before ? before->outlook : Outlook::Starts)) return Loss::None;
  return after->outlook == Outlook::Blocked ? Loss::Start : Loss::Migration;
}

std::string_view nameOf(Change::Kind kind) {
  return std::array{"changed", "added", "removed"}.at(static_cast<std::size_t>(kind));
}

std::string_view nameOf(Outlook outlook) {
  return std::array{"blocked", "starts", "migrates"}.at(static_cast<std::size_t>(outlook));
}

std::string_view nameOf(Change::Loss loss) {
  return std::array{"", "migration", "start"}.at(static_cast<std::size_t>(loss));
}

std::int64_t Difference::count(Change::Kind kind) const {
  return std::ranges::count(changes, kind, &Change::kind);
}

std::int64_t Difference::count(Change::Loss loss) const {
  return std::ranges::count(changes, loss, &Change::loss);
}

std::string_view nameOf(Change::Applies applies) {
  constexpr std::array kNames{"", "live", "migration", "restart"};
  return kNames.at(static_cast<std::size_t>(applies));
}

}  // namespace vmfit::diff
