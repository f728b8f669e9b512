#include <gmock/gmock.h>

#include "core/admission/admission.h"
#include "core/api/admission_patches.h"
#include "core/api/ledger.h"
#include "core/resize/hold.h"
#include "core/resize/migration_target.h"
#include "unit/support/apply_patch.h"
#include "unit/support/cluster.h"

namespace vmfit::admission {
namespace {

using api::Hold;

constexpr std::string_view kVirtController = "system:serviceaccount:kubevirt:kubevirt-controller";
constexpr std::string_view kVirtHandler = "system:serviceaccount:kubevirt:kubevirt-handler";
constexpr std::string_view kVmfit = "system:serviceaccount:vmfit:vmfit-controller";

/// A running VMI, and the writes that reach it through the webhook.
class ResizeWebhook : public testing::Test {
 protected:
  using Edits = std::vector<std::pair<api::JsonPatch::Path, std::string>>;

  ResizeWebhook() {
    settings_.inPlace = {.overhead = true, .guest = true};
    settings_.controllerAccount = kVmfit;
  }

  static Edits guest(std::string_view size) {
    return {{{"spec", "domain", "memory", "guest"}, fmt::format("\"{}\"", size)}};
  }

  static Edits annotation(std::string_view key, std::string_view value) {
    std::string json;
    manifest::appendQuoted(json, value);
    return {{api::annotationPath(key), json}};
  }

  static Edits condition(std::string_view type) {
    return {{{"status", "conditions"}, fmt::format(R"([{{"type":"{}","status":"True"}}])", type)}};
  }

  /// With no webhook in the way.
  void put(const Edits& edits) {
    const auto document = manifest::parseJson(stored_).value();
    api::JsonPatch patch(document.root());
    for (const auto& [path, json] : edits) patch.setJson(path, json);
    stored_ = test::applyPatch(document.root(), patch.toJson());
  }

  Decision write(std::string_view user, const Edits& edits) {
    const std::string before = stored_;
    const auto old = manifest::parseJson(before).value();
    put(edits);
    Decision decision;
    // The second call is the API server's reinvocation.
    for (int call = 0; call < 2; ++call) {
      const std::string sent = stored_;
      const auto now = manifest::parseJson(sent).value();
      decision =
          mutate({"UPDATE", "VirtualMachineInstance", "tenant", user, &now.root(), &old.root(), alive_},
                 context_, settings_);
      if (!decision.patch.empty()) stored_ = test::applyPatch(now.root(), decision.patch);
      if (!decision.allowed) stored_ = before;
      if (!decision.allowed) break;
      EXPECT_TRUE(call == 0 || stored_ == sent) << decision.patch;
    }
    return decision;
  }

  void commit(std::string_view user, const resize::Commit& what) {
    write(user, annotation(resize::kCommitAnnotation, resize::toJson(what)));
  }

  api::Instance vmi() const {
    return api::readWith(api::readInstance, manifest::parseJson(stored_).value().root()).value();
  }

  Bytes growth() const { return api::ledgerOf(vmi().spec.annotations).value_or(api::Ledger()).totalGrowth(); }

  void addPolicy(std::string_view spec, std::string_view metadata = "") {
    context_.add(
        std::get<api::ContextObject>(test::objectOf(test::object("OverheadPolicy", "p", spec, metadata))));
  }

  api::Context context_ = test::contextOf({test::kubevirt("v1.9.0")});
  AdmissionSettings settings_;
  bool alive_ = true;
  std::string stored_ =
      R"({"apiVersion":"kubevirt.io/v1","kind":"VirtualMachineInstance","metadata":{"name":"vm"},
    "spec":{"architecture":"amd64","domain":{"cpu":{"sockets":2,"cores":1,"threads":1,"maxSockets":8},
      "memory":{"guest":"4Gi","maxGuest":"8Gi"},"resources":{"requests":{"memory":"4Gi"},"limits":{"memory":"4Gi"}}}},
    "status":{"phase":"Running","currentCPUTopology":{"sockets":2},
      "memory":{"guestAtBoot":"2Gi","guestRequested":"4Gi","memoryOverhead":"1Mi"}}})";
};

TEST_F(ResizeWebhook, KeepsASizeFromATargetThatWasMadeBeforeTheEditButOnlyOnce) {
  const auto isPluggedInto = [&](std::string_view request) {
    write(kVirtController, {{{"metadata", "labels", std::string(resize::kTargetRequestLabel)},
                             fmt::format("\"{}\"", request)}});
    return vmi().spec.labels.contains(resize::kTargetRequestLabel);
  };
  write(kVirtController, guest("6Gi"));
  EXPECT_TRUE(isPluggedInto("6432Mi"));
  EXPECT_FALSE(isPluggedInto("6431Mi"));
  EXPECT_TRUE(isPluggedInto("6431Mi"));

  write(kVirtHandler, {{{"status", "memory", "guestRequested"}, R"("6Gi")"}});
  EXPECT_FALSE(vmi().spec.annotations.contains(resize::kTargetTooSmallAnnotation));
}

TEST_F(ResizeWebhook, KeepsRoomInTheTargetForAGuestThatKubeVirtShrinks) {
  write(kVirtController, guest("3Gi"));
  EXPECT_EQ(vmi().guest(), 3_Gi);
  EXPECT_EQ(growth(), 1_Gi);
  write(kVirtController, guest("4Gi"));
  EXPECT_EQ(growth(), Bytes());
}

TEST_F(ResizeWebhook, HoldsAnEditAndRecordsItsCommit) {
  write(kVirtController, guest("6Gi"));
  EXPECT_EQ(vmi().hold, Hold::Resizing);
  EXPECT_EQ(vmi().spec.resources.limits.get(api::kMemory), Quantity(6_Gi));
  write(kVirtController, condition(api::kMemoryChangeCondition));

  commit(kVmfit, {6_Gi, 2});
  EXPECT_EQ(vmi().guestRequested, 6_Gi);
  EXPECT_EQ(vmi().hold, Hold::None);
  EXPECT_FALSE(vmi().memoryChanging);
  EXPECT_THAT(stored_, testing::HasSubstr(R"("memoryOverhead":"288Mi")"));
  EXPECT_THAT(stored_, testing::Not(testing::HasSubstr(resize::kCommitAnnotation)));
}

TEST_F(ResizeWebhook, KeepsTheHoldUntilMemoryAndSocketsBothAgree) {
  write(kVirtController, guest("6Gi"));
  write(kVirtController, {{{"spec", "domain", "cpu", "sockets"}, "4"}});
  commit(kVmfit, {6_Gi, 2});
  EXPECT_EQ(vmi().hold, Hold::Resizing);
  commit(kVmfit, {6_Gi, 4});
  EXPECT_EQ(vmi().hold, Hold::None);
}

TEST_F(ResizeWebhook, HonoursOnlyTheControllersCommitAndOnlyWithConsent) {
  write(kVirtController, guest("6Gi"));
  for (const std::string_view user : {std::string_view("alice"), kVirtHandler, kVirtController})
    commit(user, {6_Gi, 2});
  commit(kVmfit, {10_Gi, 2});
  settings_.inPlace.guest = false;
  commit(kVmfit, {6_Gi, 2});
  EXPECT_EQ(vmi().guestRequested, 4_Gi);
}

TEST_F(ResizeWebhook, DropsATenantsHoldAndLeavesAnothersAlone) {
  write("alice", annotation(api::kHoldAnnotation, "vmfit-adopt"));
  EXPECT_EQ(vmi().hold, Hold::None);
  write("alice", annotation(api::kHoldAnnotation, "mine"));
  write(kVirtController, guest("6Gi"));
  EXPECT_EQ(vmi().hold, Hold::Foreign);
}

TEST_F(ResizeWebhook, TakesNoHoldThatWouldAbortAnotherMigration) {
  put(condition("VolumesChange"));
  write(kVirtController, guest("6Gi"));
  EXPECT_EQ(vmi().hold, Hold::None);
}

TEST_F(ResizeWebhook, LetsGoOnceTheLeaseIsStale) {
  write(kVirtController, guest("6Gi"));
  alive_ = false;
  write(kVirtHandler, {{{"status", "memory", "guestCurrent"}, "\"4Gi\""}});
  EXPECT_EQ(vmi().hold, Hold::None);
}

TEST_F(ResizeWebhook, KeepsASmallerSizeBackWithoutAControllerAndWhereItCannotShrinkInPlace) {
  settings_.inPlace.shrink = true;
  alive_ = false;
  write(kVirtController, guest("3Gi"));
  EXPECT_EQ(vmi().guest(), 4_Gi);

  alive_ = true;
  context_ = test::contextOf({test::kubevirt("v1.99.0")});
  write(kVirtController, guest("3Gi"));
  EXPECT_EQ(vmi().guest(), 4_Gi);
  EXPECT_EQ(vmi().hold, Hold::None);
}

TEST_F(ResizeWebhook, CorrectsTheResourcesOfASizeThatItLeavesToKubeVirt) {
  Edits miscounted = guest("3Gi");
  miscounted.push_back({{"spec", "domain", "resources", "limits", "memory"}, "\"5Gi\""});
  write(kVirtController, miscounted);
  EXPECT_EQ(vmi().guest(), 3_Gi);
  EXPECT_EQ(vmi().hold, Hold::None);
  EXPECT_EQ(vmi().spec.resources.limits.get(api::kMemory), Quantity(3_Gi));
}

TEST_F(ResizeWebhook, KeepsASmallerSizeBackUntilItIsAdopted) {
  settings_.inPlace.shrink = true;
  write(kVirtController, guest("3Gi"));
  EXPECT_EQ(vmi().guest(), 4_Gi);
  EXPECT_EQ(vmi().hold, Hold::None);

  commit(kVmfit, {3_Gi, 2, true});
  write(kVirtHandler, {{{"status", "memory", "guestCurrent"}, "\"3Gi\""}});
  EXPECT_EQ(vmi().hold, Hold::Adopting);
  write(kVirtController, condition(api::kMemoryChangeCondition));
  EXPECT_EQ(vmi().guest(), 3_Gi);
  EXPECT_EQ(vmi().spec.resources.requests.get(api::kMemory), Quantity(3_Gi));
  EXPECT_EQ(vmi().hold, Hold::None);
  EXPECT_FALSE(vmi().memoryChanging);
}

TEST_F(ResizeWebhook, GrowsTheLedgerWithAnAnnotationUpToTheCap) {
  settings_.tenantOverheadCap = 1_Gi;
  write("alice", annotation("overhead.vmfit.io/tool", "512Mi"));
  EXPECT_EQ(growth(), 512_Mi);
  EXPECT_THAT(write("alice", annotation("overhead.vmfit.io/tool", "2Gi")).reason,
              testing::HasSubstr("allows 1Gi"));
  write("alice",
        annotation(api::kLedgerAnnotation, R"({"version":1,"base":0,"total":0,"growth":{"x":9999999999}})"));
  EXPECT_EQ(growth(), 512_Mi);
  write("alice", annotation("overhead.vmfit.io/tool", "0"));
  EXPECT_EQ(growth(), Bytes());
}

TEST_F(ResizeWebhook, GivesNothingToAnAnnotationThatSlippedPastTheCap) {
  settings_.tenantOverheadCap = 1_Gi;
  put(annotation("overhead.vmfit.io/tool", "500Gi"));
  EXPECT_TRUE(write(kVirtController, guest("6Gi")).allowed);
  EXPECT_EQ(growth(), Bytes());
}

TEST_F(ResizeWebhook, CountsWhatThePodStartedWithAgainstTheCap) {
  settings_.tenantOverheadCap = 1_Gi;
  const api::Ledger ledger{.total = 1_Gi, .shares = {{"annotation/a", 1_Gi}}, .onPod = true};
  put(annotation(api::kLedgerAnnotation, toJson(ledger)));
  EXPECT_FALSE(write("alice", annotation("overhead.vmfit.io/b", "1Gi")).allowed);
}

TEST_F(ResizeWebhook, HasVirtControllerWriteAgainAfterAMissedAdoptionOrGoesBack) {
  commit(kVmfit, {6_Gi, 2, true});
  put(condition(api::kMemoryChangeCondition));
  commit(kVmfit, {6_Gi, 2, true});
  EXPECT_FALSE(vmi().memoryChanging);
  EXPECT_EQ(vmi().hold, Hold::Adopting);
  commit(kVmfit, {4_Gi, 2});
  EXPECT_FALSE(vmi().pending());
  EXPECT_EQ(vmi().hold, Hold::None);
}

TEST_F(ResizeWebhook, GivesAPolicyWhatAChangeAddsAndAllOfItOnlyWhenAsked) {
  const std::string_view spec = "spec: {memory: {perVM: 1Gi, perGuestGiB: 10Mi}}";
  addPolicy(spec);
  write(kVirtController, guest("6Gi"));
  EXPECT_EQ(growth(), 20_Mi);
  addPolicy(spec, "annotations: {vmfit.io/apply-to-running: 'true'}");
  write("alice", annotation("note", "x"));
  EXPECT_EQ(growth(), 1_Gi + 60_Mi);
}

TEST_F(ResizeWebhook, FollowsADeviceInAndOut) {
  addPolicy("spec: {devices: {sriov: {}}, memory: {perDevice: 64Mi}}");
  const api::JsonPatch::Path interfaces{"spec", "domain", "devices", "interfaces"};
  write(kVirtController, {{interfaces, R"([{"name":"a","sriov":{}},{"name":"b","sriov":{}}])"}});
  EXPECT_EQ(growth(), 128_Mi);
  write(kVirtController, {{interfaces, "[]"}});
  EXPECT_EQ(growth(), Bytes());
}

}  // namespace
}  // namespace vmfit::admission
