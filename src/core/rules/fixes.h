#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/rules/subject.h"
#include "core/sizing/kubernetes/limit_range.h"

namespace vmfit::rules {

/// How to get a pod past a LimitRange: by its owner's or KubeVirt's settings where they can, else by the
/// range.
std::string limitRangeFix(const Subject& subject, const RequiredPod& required,
                          const sizing::LimitRangeBreach& breach);

/// For a container whose request is above the default limit that it gets from this range.
std::string lowDefaultFix(const Subject& subject, const api::Container& container,
                          const api::LimitRange& range, const std::string& resource);

/// "lower the guest to 24259Mi": the largest smaller guest whose launcher fits. Nothing if there is none,
/// or if an instancetype gives the size.
std::optional<std::string> smallerGuestFix(const Subject& subject,
                                           const std::function<bool(const api::PodSpec&)>& fits);

/// Changes the guest, and moves a request or limit that was tied to it.
void resizeGuest(api::VmiSpec& spec, Bytes from, Bytes to);

/// An entry of KubeVirt's `supportContainerResources`; with no type, CDI's `podResourceRequirements`.
struct HelperSetting {
  std::string type;
  api::Resources resources;

  bool operator==(const HelperSetting&) const = default;
};

/// The setting that gives a helper container the size that the webhook would, if that mends the breach.
std::optional<HelperSetting> helperSettingFor(const api::PodSpec& pod, bool ofCdi,
                                              const sizing::LimitRangeBreach& breach,
                                              std::span<const api::LimitRange> ranges);

/// "{cpu: 100m, memory: 80M}".
std::string flowMap(const api::ResourceList& list);

/// Rounded up to what a person would write: whole Mi for memory.
Quantity roundedForFix(std::string_view resource, const Quantity& quantity);

}  // namespace vmfit::rules
