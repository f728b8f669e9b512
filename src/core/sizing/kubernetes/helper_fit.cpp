#include "core/sizing/kubernetes/helper_fit.h"

#include <algorithm>
#include <array>
#include <functional>

#include "core/base/bisect.h"
#include "core/sizing/kubernetes/limit_range.h"
#include "core/sizing/kubernetes/pod_totals.h"

namespace vmfit::sizing {
namespace {

using api::Container;
using api::kCpu;
using api::kMemory;
using api::LimitRange;
using api::PodSpec;
using api::Resources;

constexpr std::array kFitted{kCpu, kMemory, api::kEphemeralStorage};

/// Fitting takes time that grows with the square of this count. It allows about 80 helpers.
constexpr std::size_t kMostFittedParts = 512;

/// Containers, requests and limits.
std::size_t partsOf(const PodSpec& pod) {
  std::size_t parts = pod.podLevel.requests.size() + pod.podLevel.limits.size();
  for (const Container& each : pod.containers)
    parts += 1 + each.resources.requests.size() + each.resources.limits.size();
  return parts;
}

bool isHelper(std::string_view container, HelperPod kind) {
  return kind == HelperPod::Other || container != api::kComputeContainer;
}

/// The tightest of all ranges, for one type and resource.
struct Bounds {
  std::optional<Quantity> min;
  std::optional<Quantity> max;
  std::optional<Quantity> ratio;

  Bounds(std::span<const LimitRange> ranges, LimitRange::Type type, std::string_view resource) {
    const auto lower = [](std::optional<Quantity>& known, const std::optional<Quantity>& other) {
      if (other && (!known || *other < *known)) known = other;
    };
    for (const LimitRange& range : ranges) {
      for (const auto& item : range.items) {
        if (item.type != type) continue;
        min = std::max(min, item.min.get(resource));
        lower(max, item.max.get(resource));
        lower(ratio, item.maxRatio.get(resource));
      }
    }
  }

  LimitRange::Item asItem(LimitRange::Type type, std::string_view resource) const {
    LimitRange::Item item{.type = type};
    if (min) item.min.set(resource, *min);
    if (max) item.max.set(resource, *max);
    if (ratio) item.maxRatio.set(resource, *ratio);
    return item;
  }
  Quantity clamped(const Quantity& value) const {
    const Quantity raised = min && value < *min ? *min : value;
    return max && raised > *max ? *max : raised;
  }
  bool allowsRatio(const Quantity& request, const Quantity& limit) const {
    return !ratio || (!request.isZero() && !exceedsRatio(request, limit, *ratio));
  }
};

/// Fits one resource: each helper by itself, then the pod's totals.
class ResourceFit {
 public:
  ResourceFit(PodSpec& pod, HelperPod kind, std::span<const LimitRange> ranges, std::string_view resource)
      : pod_(pod),
        resource_(resource),
        each_(ranges, LimitRange::Type::Container, resource),
        whole_(ranges, LimitRange::Type::Pod, resource),
        tightest_{.items = {each_.asItem(LimitRange::Type::Container, resource),
                            whole_.asItem(LimitRange::Type::Pod, resource)}},
        keepsEqual_(kind == HelperPod::Launcher && qosClassOf(pod) == QosClass::Guaranteed &&
                    resource != api::kEphemeralStorage) {
    for (Container& container : pod.containers) {
      if (isHelper(container.name, kind)) helpers_.push_back({&container.resources, container.resources});
    }
  }

  void run() {
    if (helpers_.empty()) return;
    for (const Helper& helper : helpers_) fitAlone(*helper.now, each_.max || each_.ratio);
    if (!whole_.min && !whole_.max && !whole_.ratio) return;

    if ((whole_.max || whole_.ratio) && limitOf(totals()).isZero()) fitAlone(*helpers_.back().now, true);
    fitPodMax(true);
    fitPodMin();
    fitPodMax(false);  // meeting the minimum may have raised a limit
    fitPodRatio();
    // A later step can make part of an earlier one needless.
    for (int round = 0; round < kMostRounds && !keepsEqual_ && fits() && takeBackWhatIsNeedless();) ++round;
  }

 private:
  struct Helper {
    Resources* now;
    Resources original;
  };
  using Side = api::ResourceList Resources::*;

  static constexpr int kMostRounds = 16;

  Quantity requestOf(const Resources& resources) const { return resources.requests.getOrZero(resource_); }
  Quantity limitOf(const Resources& resources) const { return resources.limits.getOrZero(resource_); }
  Resources totals() const { return podTotalsWithoutOverhead(pod_); }

  /// The value nearest to `wanted`, in whole millicores or bytes, that passes a test which `passing` passes.
  Quantity nearest(const Quantity& wanted, const Quantity& passing,
                   const std::function<bool(const Quantity&)>& passes) const {
    if (passes(wanted)) return wanted;
    const bool isCpu = resource_ == kCpu;
    const auto steps = [&](const Quantity& value) { return isCpu ? value.milliValue() : value.value(); };
    const auto valueAt = [&](std::int64_t count) {
      return isCpu ? Quantity(Millicores(count)) : Quantity(Bytes(count));
    };
    const auto found = bisect<std::int64_t>(steps(passing), steps(wanted), 1,
                                            [&](std::int64_t count) { return passes(valueAt(count)); });
    return found == steps(passing) ? passing : valueAt(found);
  }

  Quantity leastRequest(const Quantity& wanted, const Quantity& limit) const {
    return nearest(wanted, limit, [&](const Quantity& request) { return each_.allowsRatio(request, limit); });
  }

  /// A limit where there was none can only hurt, so it is as high as the request allows, and no less than
  /// KubeVirt gives a hook sidecar of a Guaranteed VM, or `compute` as ephemeral storage.
  Quantity firstLimit(const Quantity& request) const {
    Quantity usual = resource_ == kMemory ? 64_M : 50_M;
    if (resource_ == kCpu) usual = 200_m;
    if (!each_.ratio || request.isZero()) return std::max(usual, request);
    const auto allowed = [&](const Quantity& limit) { return each_.allowsRatio(request, limit); };
    return std::max(usual, nearest(request * each_.ratio->value(), request, allowed));
  }

  /// Sets a limit, and moves the request only as far as it has to follow.
  void setLimit(Resources& helper, const Quantity& limit) const {
    helper.limits.set(resource_, limit);
    const Quantity kept = std::min(each_.clamped(requestOf(helper)), limit);
    helper.requests.set(resource_, keepsEqual_ ? limit : leastRequest(kept, limit));
  }

  void setRequest(Resources& helper, const Quantity& request) const {
    if (helper.limits.contains(resource_) && request > limitOf(helper)) helper.limits.set(resource_, request);
    if (request != requestOf(helper)) helper.requests.set(resource_, request);
  }

  void fitAlone(Resources& helper, bool needsLimit) const {
    const Quantity request = each_.clamped(requestOf(helper));
    const Quantity limit = limitOf(helper);
    if (needsLimit && limit.isZero()) {
      setLimit(helper, each_.clamped(firstLimit(request)));
    } else if (helper.limits.contains(resource_)) {
      const Quantity fitting = each_.clamped(std::max(limit, request));
      setLimit(helper, resource_ == kMemory ? std::max(fitting, limit) : fitting);
    } else if (each_.min) {
      helper.requests.set(resource_, request);
    }
  }

  /// Moves every helper as far as it may go, then each back as far as `holds` allows. Init containers come
  /// first, so the change stays with those that count while the pod runs. If nothing is enough, none moves.
  void moveUntil(Side side, const std::function<Quantity(const Helper&)>& farthest,
                 const std::function<bool(const Resources&)>& holds) {
    if (holds(totals())) return;
    std::vector<Resources> before;
    std::vector<Quantity> ends;
    for (const Helper& helper : helpers_) {
      before.push_back(*helper.now);
      ends.push_back(farthest(helper));
    }
    const auto place = [&](std::size_t i, const Quantity& value) {
      Resources& helper = *helpers_[i].now = before[i];
      if (value == (helper.*side).getOrZero(resource_)) return;
      side == &Resources::limits ? setLimit(helper, value) : setRequest(helper, value);
    };

    for (std::size_t i = 0; i < helpers_.size(); ++i) place(i, ends[i]);
    const bool reachable = holds(totals());
    for (std::size_t i = 0; i < helpers_.size(); ++i) {
      const auto passes = [&](const Quantity& value) {
        place(i, value);
        return !reachable || holds(totals());
      };
      place(i, nearest((before[i].*side).getOrZero(resource_), ends[i], passes));
    }
  }

  /// No helper is throttled to less than it asked for.
  void fitPodMax(bool mayLowerRaisedRequests) {
    if (!whole_.max || resource_ == kMemory) return;
    const auto floor = [&](const Helper& helper) {
      const Quantity request = requestOf(mayLowerRaisedRequests ? helper.original : *helper.now);
      return std::min(limitOf(*helper.now), each_.clamped(std::max<Quantity>(request, 1_m)));
    };
    moveUntil(&Resources::limits, floor, [&](const auto& total) { return limitOf(total) <= *whole_.max; });
  }

  void fitPodMin() {
    if (!whole_.min) return;
    const Quantity most = each_.clamped(*whole_.min);
    const auto limitIsEnough = [&](const auto& total) {
      return !total.limits.contains(resource_) || limitOf(total) >= *whole_.min;
    };
    const auto highestLimit = [&](const Helper& helper) {
      return helper.now->limits.contains(resource_) ? std::max(limitOf(*helper.now), most) : Quantity();
    };
    moveUntil(&Resources::limits, highestLimit, limitIsEnough);

    const auto requestIsEnough = [&](const auto& total) { return requestOf(total) >= *whole_.min; };
    raiseRequestsWithinLimits(requestIsEnough);
    moveUntil(
        &Resources::requests, [&](const Helper& helper) { return std::max(requestOf(*helper.now), most); },
        requestIsEnough);
  }

  /// Padding a helper beyond its limit, to hide the overcommit of `compute`, would be no fit.
  void fitPodRatio() {
    raiseRequestsWithinLimits(
        [&](const auto& total) { return whole_.allowsRatio(requestOf(total), limitOf(total)); });
  }

  void raiseRequestsWithinLimits(const std::function<bool(const Resources&)>& holds) {
    moveUntil(
        &Resources::requests,
        [&](const Helper& helper) { return std::max(requestOf(*helper.now), limitOf(*helper.now)); }, holds);
  }

  bool fits() const {
    const auto isValid = [&](const Helper& each) {
      return !each.now->limits.contains(resource_) || requestOf(*each.now) <= limitOf(*each.now);
    };
    return std::ranges::all_of(helpers_, isValid) &&
           limitRangeBreaches(pod_, std::span(&tightest_, 1)).empty();
  }

  /// Returns whether there was anything.
  bool takeBackWhatIsNeedless() {
    bool any = false;
    for (const Helper& helper : helpers_) {
      for (const Side side : {&Resources::requests, &Resources::limits}) {
        api::ResourceList& list = helper.now->*side;
        const auto value = list.get(resource_);
        const auto original = (helper.original.*side).get(resource_);
        if (!value || (!original && side == &Resources::limits)) continue;
        const Quantity least = nearest(original.value_or(Quantity()), *value, [&](const Quantity& tried) {
          list.set(resource_, tried);
          return fits();
        });
        list.set(resource_, least);
        any = any || least != *value;
      }
    }
    return any;
  }

  PodSpec& pod_;
  std::string_view resource_;
  Bounds each_;
  Bounds whole_;
  LimitRange tightest_;  ///< Both as one range, so that no step of a search goes through all.
  bool keepsEqual_;
  std::vector<Helper> helpers_;
};

/// A minimum can make every request equal its limit. One more millicore or byte of limit undoes that.
bool makeBurstable(PodSpec& pod, std::span<const LimitRange> ranges) {
  const std::size_t breaches = limitRangeBreaches(pod, ranges).size();
  for (const auto& [resource, step] : {std::pair{kCpu, Quantity(1_m)}, {kMemory, Quantity(Bytes(1))}}) {
    for (Container& container : pod.containers) {
      if (!isHelper(container.name, HelperPod::Launcher)) continue;
      const Resources before = container.resources;
      container.resources.limits.add(resource, step);
      if (limitRangeBreaches(pod, ranges).size() <= breaches) return qosClassOf(pod) == QosClass::Burstable;
      container.resources = before;
    }
  }
  return false;
}

std::vector<HelperChange> changesBetween(const PodSpec& before, const PodSpec& after) {
  std::vector<HelperChange> changes;
  for (std::size_t i = 0; i < after.containers.size(); ++i) {
    for (const auto resource : kFitted) {
      for (const auto side : {&Resources::requests, &Resources::limits}) {
        const auto from = (before.containers[i].resources.*side).get(resource);
        const auto to = (after.containers[i].resources.*side).get(resource);
        if (!to || from == to) continue;
        changes.push_back(
            {after.containers[i].name, std::string(resource), side == &Resources::limits, from, *to});
      }
    }
  }
  return changes;
}

std::string explain(const LimitRangeBreach& breach, HelperPod kind) {
  std::string why = "no change to the helpers alone meets that";
  if (!isHelper(breach.container, kind)) {
    why = "compute is sized by the VM";
  } else if (breach.kind == LimitRangeBreach::Kind::Max && breach.resource == kMemory &&
             breach.limit > breach.bound) {
    why = "a memory limit is never lowered";
  }
  return fmt::format("LimitRange {}: {}{}; {}", breach.range->meta.ref.name,
                     breach.container.empty() ? "" : breach.container + ": ", breach.message(), why);
}

}  // namespace

std::string HelperChange::describe() const {
  return fmt::format("{}: {} {} {} -> {}", container, resource, isLimit ? "limit" : "request",
                     from ? from->str() : "none", to);
}

HelperFit fitHelpers(PodSpec& pod, HelperPod kind, std::span<const LimitRange> ranges) {
  HelperFit fit;
  // A default limit below a container's own request is no breach, yet makes the pod invalid.
  if (ranges.empty() || (limitRangeBreaches(pod, ranges).empty() && validationErrors(pod).empty()))
    return fit;

  if (partsOf(pod) > kMostFittedParts) {
    fit.obstacles.push_back(fmt::format(
        "the helpers were not fitted: the pod is over the limit of {} containers, requests and limits in all",
        kMostFittedParts));
    return fit;
  }

  PodSpec fitted = pod;
  for (const auto resource : kFitted) ResourceFit(fitted, kind, ranges, resource).run();
  const QosClass was = qosClassOf(pod);
  const QosClass is = qosClassOf(fitted);
  const bool qosIsFine =
      kind == HelperPod::Other || is == was || (was == QosClass::Burstable && makeBurstable(fitted, ranges));
  if (!qosIsFine) {
    fit.obstacles.push_back(
        fmt::format("fitting the helpers would turn a {} pod into a {} one", nameOf(was), nameOf(is)));
  } else {
    fit.changes = changesBetween(pod, fitted);
    pod = std::move(fitted);
  }
  for (const auto& breach : limitRangeBreaches(pod, ranges)) fit.obstacles.push_back(explain(breach, kind));
  for (auto& error : validationErrors(pod)) fit.obstacles.push_back(std::move(error));
  return fit;
}

}  // namespace vmfit::sizing
