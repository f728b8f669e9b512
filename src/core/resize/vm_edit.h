#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/sizing/kubevirt/vm_sizing.h"

// The edit of a VM that asks for another size. These throw Overflow.
namespace vmfit::resize {

/// The contribution that `vmfit resize --overhead` sets.
inline constexpr std::string_view kResizeOverheadAnnotation = "overhead.vmfit.io/resize";

/// New values for the fields of a template that were written for the former size. KubeVirt applies these only
/// at a start, and passes no size on to the VMI until then.
struct DependentFields {
  api::Resources resources;
  std::optional<Quantity> maxGuest;
  std::optional<std::int64_t> maxSockets;

  bool operator==(const DependentFields&) const = default;
  bool empty() const { return *this == DependentFields(); }
};

struct ResizeRequest {
  std::optional<Bytes> memory;
  std::optional<std::int64_t> sockets;
  std::optional<std::string> instancetype;
  std::optional<Bytes> overhead;
  DependentFields dependent;  ///< The forecast fills these in.
};

api::Vm edited(api::Vm vm, const ResizeRequest& request);

/// A merge patch of the VM, or of a VMI that has none. `retry` is left out where empty.
std::string resizePatch(const api::Vm& vm, const ResizeRequest& request, std::string_view retry = {});

/// As stock KubeVirt would start it, and without its validation. Nothing if the VM has no size.
std::optional<sizing::VmSizing> sizeWithoutVmfit(api::Vm vm, std::string_view ns,
                                                 const sizing::Environment& env);

/// Whether the memory request is all that the guest gets: as its hugepages, or as the limit too.
inline bool requestCapsGuest(const api::VmiSpec& vmi) { return vmi.memory.pageSize || vmi.cpu.dedicated; }

/// What must change in `after` for it to start as well as `before` did. A request or limit that is only
/// larger than needed is not worth a restart, so it comes down only if the VM `restarts` anyway.
DependentFields dependentFields(const api::Vm& before, const api::Vm& after, bool restarts,
                                std::string_view ns, const sizing::Environment& env);

/// "resources.limits.memory from 4Gi to 8Gi".
std::string describe(const DependentFields& fields, const api::VmiSpec& written);

/// A field beside the guest and the sockets in which the two differ once their instancetypes are applied;
/// empty if there is none. KubeVirt then changes nothing live.
std::string fieldThatTakesRestart(const api::Vm& before, const api::Vm& after, std::string_view ns,
                                  const sizing::Environment& env);

}  // namespace vmfit::resize
