#pragma once

#include <string_view>
#include <vector>

#include "core/api/vmi_spec.h"
#include "core/sizing/environment.h"
#include "core/sizing/term.h"

namespace vmfit::sizing {

inline constexpr std::string_view kPageTablesTerm = "page-tables";
inline constexpr std::string_view kAddedOverheadTerm = "added-overhead";
inline constexpr std::string_view kOverheadRatioTerm = "overhead-ratio";

/// KubeVirt's allowance for the page tables that map this much memory.
Bytes pageTablesFor(Bytes memory);

/// The overhead of the hypervisor, which counts toward the lock limit too. For a VMI with its defaults.
std::vector<Term> hypervisorOverhead(const api::VmiSpec& vmi, std::string_view architecture,
                                     const Environment& env);

/// All that KubeVirt adds to the memory of `compute`: the above, and what networking needs.
std::vector<Term> launcherOverhead(const api::VmiSpec& vmi, const Environment& env);

}  // namespace vmfit::sizing
