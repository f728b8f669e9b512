#pragma once

#include <string>
#include <string_view>

#include "query/doctor/cluster_info.h"

// A webhook that fails open leaves no trace, so a probe is an object that vmfit's webhook is bound to change.
namespace vmfit::doctor {

enum class ProbeKind : std::uint8_t { Vmi, Pod };

std::string probeManifest(ProbeKind kind);

/// A namespace whose objects reach the webhook: `preferred`, unless the webhook's selector leaves that out.
Fetched<std::string> probeNamespace(const ClusterInfo& cluster, const std::string& preferred);

Probe::Outcome outcomeOfAdmission(const api::Meta& admitted);
/// Nothing if somebody else has refused the probe.
std::optional<Probe::Outcome> outcomeOfRefusal(std::string_view message);

}  // namespace vmfit::doctor
