#pragma once

#include <functional>
#include <optional>
#include <string>

#include "checks/subject.h"
#include "sizing/kubernetes/limit_range.h"

namespace vmfit::checks {

/// How to get a pod past a LimitRange: by its owner's or KubeVirt's settings where they can, else by the
/// range.
std::string limitRangeFix(const Subject& subject, const Occasion& occasion,
                          const sizing::LimitRangeBreach& breach);

/// For a container whose request is above the default limit that it gets from this range.
std::string lowDefaultFix(const Subject& subject, const model::Container& container,
                          const model::LimitRange& range, const std::string& resource);

/// "lower the guest to 24259Mi": the largest smaller guest whose launcher fits. Nothing if there is none,
/// or if an instancetype gives the size.
std::optional<std::string> smallerGuestFix(const Subject& subject,
                                           const std::function<bool(const model::PodSpec&)>& fits);

/// Rounded up to what a person would write: whole Mi for memory.
Quantity roundedForFix(std::string_view resource, const Quantity& quantity);

}  // namespace vmfit::checks
