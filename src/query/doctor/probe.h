#pragma once

#include <string>
#include <string_view>

#include "core/api/field.h"
#include "query/doctor/observations.h"

// A webhook that fails open leaves no trace, so a probe is an object that vmfit's webhook is bound to change.
namespace vmfit::doctor {

enum class ProbeKind : std::uint8_t { Vmi, Pod };

std::string probeManifest(ProbeKind kind);

/// A namespace whose objects reach the webhook: `preferred`, unless the webhook's selector leaves that out.
Seen<std::string> probeNamespace(const Observations& seen, const std::string& preferred);

Probe::Outcome outcomeOfAdmission(const api::Field& admitted);
/// Nothing if somebody else has refused the probe.
std::optional<Probe::Outcome> outcomeOfRefusal(std::string_view message);

}  // namespace vmfit::doctor
