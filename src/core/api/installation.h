#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/api/meta.h"
#include "core/base/amount.h"

namespace vmfit::api {

/// What the controller may change while a VM runs. Nothing, where there is no controller.
struct InPlace {
  bool overhead = false;
  bool guest = false;  ///< Takes the administrator's consent to writing a VMI's status.
  bool shrink = false;

  bool operator==(const InPlace&) const = default;
};

/// Any of "overhead", "guest" and "shrink", between commas.
Result<InPlace> parseInPlace(std::string_view list);

/// What vmfit's own parts do in a cluster. The chart records it on the MutatingWebhookConfiguration,
/// so that `check` and the agent predict with the settings that the webhook runs with.
struct Installation {
  Meta meta;
  bool agent = false;
  bool fitsHelpers = true;
  /// The most that a tenant may add to a VM's overhead. Unset allows any amount, and zero none.
  std::optional<Bytes> tenantOverheadCap;
  InPlace inPlace;
  Selector namespaces;  ///< Those that the API server calls the webhook for.
  /// Those of vmfit's image; any where empty. On other nodes neither the agent nor a start gate can run.
  std::vector<std::string> architectures;

  /// True too if `architecture` is empty, which is unknown.
  bool runsOn(std::string_view architecture) const;
  bool hasAgentOn(std::string_view architecture) const { return agent && runsOn(architecture); }
};

/// Names such as "amd64", between commas.
std::vector<std::string> parseArchitectures(std::string_view list);

/// "allow", "forbid" or a quantity.
Result<std::optional<Bytes>> parseTenantOverheadCap(std::string_view text);

bool isInstallation(const Field& webhookConfiguration);
Installation readInstallation(const Field& webhookConfiguration);

}  // namespace vmfit::api
