#include "core/rules/fix.h"

#include <set>

#include <gtest/gtest.h>

#include "core/rules/registry.h"

namespace vmfit::rules {
namespace {

using enum Edit::Action;

TEST(Fix, SaysEachObjectAndVerbOnce) {
  const api::ObjectRef quota{"ResourceQuota", "tenant", "budget"};
  const Fix fix = Fix({Edit{Raise, "pods", "3", quota}, Edit{Raise, "limits.cpu", "8", quota}})
                      .orElse(Edit{Remove, "domain.memory.maxGuest"})
                      .orElse("add a node");
  EXPECT_EQ(fix.text(),
            "in the ResourceQuota budget, raise pods to 3 and limits.cpu to 8; or remove "
            "domain.memory.maxGuest; or add a node");
}

TEST(Fix, PutsEditsOfSeveralObjectsInOrder) {
  const Fix fix({featureGateEdit("Gate"), setTo("domain.memory.guest", 4_Gi)}, "which takes a restart");
  EXPECT_EQ(fix.text(),
            "in the KubeVirt object, add Gate to spec.configuration.developerConfiguration.featureGates, and "
            "then set domain.memory.guest to 4Gi, which takes a restart");
}

TEST(Registry, HasEachIdOnce) {
  std::set<std::string_view> ids;
  for (const Rule& rule : allRules()) EXPECT_TRUE(ids.insert(rule.id).second) << rule.id;
  EXPECT_EQ(findRule("quota-exceded").error().message,
            "unknown rule \"quota-exceded\"; did you mean quota-exceeded?");
}

}  // namespace
}  // namespace vmfit::rules
