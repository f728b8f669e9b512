#include "core/sizing/kubernetes/limit_range.h"

#include <algorithm>
#include <limits>

#include "core/sizing/kubernetes/pod_totals.h"

namespace vmfit::sizing {
namespace {

using api::Container;
using api::LimitRange;
using api::PodSpec;
using api::ResourceList;
using api::Resources;
using Kind = LimitRangeBreach::Kind;

void fill(Container& container, bool isLimit, const LimitRange& range, const ResourceList& defaults,
          std::vector<FilledDefault>& filled) {
  ResourceList& own = isLimit ? container.resources.limits : container.resources.requests;
  for (const auto& [name, value] : defaults) {
    if (!own.contains(name)) {
      own.set(name, value);
      filled.push_back({&range, container.name, name, isLimit, value});
      continue;
    }
    const auto isOurs = [&](const FilledDefault& each) { return each.container == container.name; };
    for (auto earlier = filled.rbegin(); earlier != filled.rend() && isOurs(*earlier); ++earlier) {
      if (earlier->resource == name && earlier->isLimit == isLimit && earlier->value != value) {
        earlier->rival = &range;
      }
    }
  }
}

bool fitsInThousandths(const Quantity& quantity) {
  return quantity.value() <= std::numeric_limits<std::int64_t>::max() / 1000;
}

double observedRatio(const Quantity& request, const Quantity& limit, const Quantity& ratio) {
  const bool fine = fitsInThousandths(request) && fitsInThousandths(limit) && fitsInThousandths(ratio);
  return fine ? static_cast<double>(limit.milliValue()) / static_cast<double>(request.milliValue())
              : static_cast<double>(limit.value()) / static_cast<double>(request.value());
}

bool breaks(Kind kind, const Quantity& bound, const std::optional<Quantity>& request,
            const std::optional<Quantity>& limit) {
  switch (kind) {
    case Kind::Min: return !request || *request < bound || (limit && *limit < bound);
    case Kind::Max: return !limit || *limit > bound || (request && *request > bound);
    case Kind::Ratio:
      return !request || request->isZero() || !limit || limit->isZero() ||
             exceedsRatio(*request, *limit, bound);
  }
  return false;
}

/// Returns whether a breach of this bound is among the tightest, and if so drops the one that it displaces.
bool makeRoom(std::vector<LimitRangeBreach>& breaches, std::string_view container, std::string_view resource,
              Kind kind, const Quantity& bound) {
  constexpr int kMostAlike = 3;
  const auto isTighter = [&](const Quantity& a, const Quantity& b) {
    return kind == Kind::Min ? a > b : a < b;
  };
  int alike = 0;
  auto loosest = breaches.end();
  for (auto each = breaches.begin(); each != breaches.end(); ++each) {
    if (each->kind != kind || each->container != container || each->resource != resource) continue;
    if (alike++ == 0 || !isTighter(each->bound, loosest->bound)) loosest = each;
  }
  if (alike < kMostAlike) return true;
  if (!isTighter(bound, loosest->bound)) return false;
  breaches.erase(loosest);
  return true;
}

void test(const LimitRange& range, const LimitRange::Item& item, const std::string& container,
          const Resources& resources, std::vector<LimitRangeBreach>& breaches) {
  const auto against = [&](Kind kind, const ResourceList& bounds) {
    for (const auto& [name, bound] : bounds) {
      const auto request = resources.requests.get(name);
      const auto limit = resources.limits.get(name);
      if (!breaks(kind, bound, request, limit) || !makeRoom(breaches, container, name, kind, bound)) continue;
      breaches.push_back({&range, item.type, container, name, kind, bound, request, limit});
    }
  };
  against(Kind::Min, item.min);
  against(Kind::Max, item.max);
  against(Kind::Ratio, item.maxRatio);
}

}  // namespace

std::vector<FilledDefault> applyLimitRangeDefaults(PodSpec& pod, std::span<const LimitRange> ranges) {
  std::vector<FilledDefault> filled;
  for (Container& container : pod.containers) {
    for (const LimitRange& range : ranges) {
      for (const auto& item : range.items) {
        fill(container, true, range, item.defaultLimit, filled);
        fill(container, false, range, item.defaultRequest, filled);
      }
    }
  }
  return filled;
}

bool exceedsRatio(const Quantity& request, const Quantity& limit, const Quantity& ratio) {
  const double observed = observedRatio(request, limit, ratio);
  return fitsInThousandths(ratio) ? observed * 1000 > static_cast<double>(ratio.milliValue())
                                  : observed > static_cast<double>(ratio.value());
}

std::vector<LimitRangeBreach> limitRangeBreaches(const PodSpec& pod, std::span<const LimitRange> ranges) {
  std::vector<LimitRangeBreach> breaches;
  for (const LimitRange& range : ranges) {
    for (const auto& item : range.items) {
      if (item.type == LimitRange::Type::Pod) {
        test(range, item, {}, podTotalsWithoutOverhead(pod), breaches);
        continue;
      }
      for (const Container& each : pod.containers) test(range, item, each.name, each.resources, breaches);
    }
  }
  return breaches;
}

std::string LimitRangeBreach::message() const {
  if (kind == Kind::Ratio) {
    const auto rule =
        fmt::format("{} max limit to request ratio per {} is {}", resource, nameOf(type), bound);
    if (!request || request->isZero()) return rule + ", but no request is specified or request is 0";
    if (!limit || limit->isZero()) return rule + ", but no limit is specified or limit is 0";
    return fmt::format("{}, but provided ratio is {:f}", rule, observedRatio(*request, *limit, bound));
  }
  const bool isMin = kind == Kind::Min;
  const auto rule =
      fmt::format("{} {} usage per {} is {}", isMin ? "minimum" : "maximum", resource, nameOf(type), bound);
  if (isMin && !request) return rule + ".  No request is specified";
  if (!isMin && !limit) return rule + ".  No limit is specified";
  const bool blamesRequest = isMin ? *request < bound : *limit <= bound;
  return blamesRequest ? fmt::format("{}, but request is {}", rule, *request)
                       : fmt::format("{}, but limit is {}", rule, *limit);
}

}  // namespace vmfit::sizing
