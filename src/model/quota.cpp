#include "model/quota.h"

#include "model/field.h"

namespace vmfit::model {
namespace {

Quota::Scope::Name readScopeName(const Field& name) {
  const auto index = name.oneOf({"Terminating", "NotTerminating", "BestEffort", "NotBestEffort",
                                 "PriorityClass", "CrossNamespacePodAffinity", "VolumeAttributesClass"});
  return static_cast<Quota::Scope::Name>(index.value_or(0));
}

}  // namespace

Quota readQuota(const Field& object) {
  const Field spec = object["spec"];
  const Field status = object["status"];
  spec.allowOnly({"hard", "scopes", "scopeSelector"});
  spec["hard"].watchSpelling({"cpu", "memory", "pods", "requests.cpu", "requests.memory", "limits.cpu",
                              "limits.memory", "requests.storage"});

  Quota quota{.hard = readResourceList((spec["hard"].present() ? spec : status)["hard"]).roundedUpToMilli()};
  if (status["used"].present()) quota.used = readResourceList(status["used"]);
  for (const Field name : spec["scopes"].items()) {
    quota.scopes.push_back({readScopeName(name), {.op = Selector::Operator::Exists}});
  }
  spec["scopeSelector"].allowOnly({"matchExpressions"});
  for (const Field expression : spec["scopeSelector"]["matchExpressions"].items()) {
    quota.scopes.push_back(
        {readScopeName(expression.required("scopeName")), readRequirement(expression, "scopeName")});
  }
  return quota;
}

}  // namespace vmfit::model
