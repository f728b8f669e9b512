#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/sizing/environment.h"
#include "query/doctor/checkup.h"

namespace vmfit::doctor {

/// What one check looks at, and where it leaves its verdicts.
struct Examination {
  const Observations& seen;
  const api::Installation& vmfit;  ///< With everything off where it is not known.
  /// Null unless the cluster has one KubeVirt, whose release and settings vmfit can work with.
  const sizing::Environment* env;
  std::vector<CheckResult> verdicts;

  /// Counts only if the check has found nothing else to say.
  void pass(std::string message);
  void skip(std::string message);
  void report(Status status, std::string message, std::string fix, std::vector<std::string> objects = {});
  /// Reports nothing if there are no objects. Else the first few complete the message.
  void reportAll(Status status, std::string_view message, std::string fix, std::vector<std::string> objects);

  /// False, with an Unknown verdict, for what could not be looked at.
  template <typename T>
  bool has(const Seen<T>& observation) {
    if (!observation) report(Status::Unknown, observation.error().message, observation.error().fix);
    return observation.has_value();
  }

  /// "`kubectl -n vmfit-system ARGUMENTS`".
  std::string kubectl(std::string_view arguments) const;
  /// For an object of the chart that is missing, or has been edited.
  static std::string restoreFromChart();
};

// platform_checks.cpp
void checkKubernetes(Examination& exam);
void checkPodResize(Examination& exam);
void checkKubeVirt(Examination& exam);
void checkReservedOverhead(Examination& exam);
void checkRolloutStrategy(Examination& exam);
void checkUpdateMethods(Examination& exam);

// installation_checks.cpp
void checkInstallation(Examination& exam);
void checkVersions(Examination& exam);
void checkDefinitions(Examination& exam);
void checkPolicies(Examination& exam);
void checkAdmissionPolicies(Examination& exam);

// webhook_checks.cpp
void checkConfigurations(Examination& exam);
void checkWebhookPaths(Examination& exam);
void checkWebhookOrder(Examination& exam);
void checkWebhookNamespaces(Examination& exam);
void checkReachable(Examination& exam);
void checkFailurePolicy(Examination& exam);
void checkBundles(Examination& exam);
void checkServingCertificate(Examination& exam);

// running_checks.cpp
void checkWebhookReplicas(Examination& exam);
void checkControllerReplicas(Examination& exam);
void checkLease(Examination& exam);
void checkAgents(Examination& exam);
void checkHolds(Examination& exam);
void checkGates(Examination& exam);
void checkMissingOverhead(Examination& exam);

}  // namespace vmfit::doctor
