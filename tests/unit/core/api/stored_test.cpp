#include <fstream>
#include <map>
#include <sstream>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "core/api/autoscale.h"
#include "core/api/field.h"
#include "core/api/kill_record.h"
#include "core/api/ledger.h"
#include "core/api/policy.h"
#include "core/api/record.h"
#include "core/api/rescue.h"
#include "unit/core/api/read.h"

namespace vmfit::api {
namespace {

using Values = std::map<std::string, std::string>;

std::string stored(std::string_view name) {
  std::ostringstream text;
  text << std::ifstream(fmt::format("{}/stored/{}.json", VMFIT_TEST_DATA, name)).rdbuf();
  return text.str();
}

void collect(const manifest::Value& node, const std::string& path, Values& values) {
  if (node.children.empty()) values[path] = node.text;
  for (std::size_t i = 0; i < node.children.size(); ++i) {
    const manifest::Value& child = node.children[i];
    collect(child, fmt::format("{}/{}", path, child.key.empty() ? std::to_string(i) : std::string(child.key)),
            values);
  }
}

/// By path, without the metadata.
Values valuesIn(const std::string& json) {
  Values values;
  collect(manifest::parseJson(json).value().root(), "", values);
  std::erase_if(values, [](const auto& each) { return each.first.starts_with("/metadata"); });
  return values;
}

template <typename T>
T readCaptured(std::string_view name, T (*reader)(const Field&)) {
  return readWith(reader, manifest::parseJson(stored(name)).value().root()).value();
}

// What a release has stored in a cluster is read whole: written again, it has lost no value.
TEST(StoredFormats, Ledger) {
  EXPECT_EQ(valuesIn(toJson(parseLedger(stored("ledger")).value())), valuesIn(stored("ledger")));
}

TEST(StoredFormats, InstanceRecord) {
  EXPECT_EQ(valuesIn(toJson(readCaptured("InstanceRecord", readRecord))), valuesIn(stored("InstanceRecord")));
}

TEST(StoredFormats, KillRecord) {
  EXPECT_EQ(valuesIn(toJson(readCaptured("KillRecord", readKillRecord))), valuesIn(stored("KillRecord")));
}

TEST(StoredFormats, RescueRequest) {
  EXPECT_EQ(valuesIn(toJson(readCaptured("RescueRequest", readRescueRequest))),
            valuesIn(stored("RescueRequest")));
}

TEST(StoredFormats, AutoscaleRecord) {
  EXPECT_EQ(valuesIn(toJson(readCaptured("AutoscaleRecord", readAutoscaleRecord))),
            valuesIn(stored("AutoscaleRecord")));
}

TEST(StoredFormats, OverheadPolicy) {
  const Policy policy = readCaptured("OverheadPolicy", readPolicy);
  EXPECT_EQ(std::tie(policy.perVm, policy.perVcpu, policy.perGuestGiB), std::tuple(100_Mi, 10_Mi, 8_Mi));
  EXPECT_EQ(policy.namespaceSelector.requirements.size(), 1U);
}

template <typename Enum>
std::string namesOf() {
  return fmt::format("{}", fmt::join(kNamesOf<Enum>, " "));
}

// These are taken from the enumerators, so renaming one would change what is stored.
TEST(StoredFormats, Names) {
  EXPECT_EQ(namesOf<AutoscaleDecision::Outcome>(),
            "Watching Decided Resizing Resized Failed DryRun AtCeiling NoRoom Blocked Reverted Invalid");
  EXPECT_EQ(namesOf<Resize::Phase>(),
            "GrowingPod ChangingGuest ShrinkingPod Recording Paused Resized HandedOver NeedsRestart Failed");
  EXPECT_EQ(namesOf<OrderResult::State>(), "Blocked Asked Done Refused");
  EXPECT_EQ(namesOf<RescueDecision::Outcome>(), "Granted Rescued Capped Blocked Refused Leak");
  EXPECT_EQ(namesOf<Kill::Limit>(), "Unknown Container Pod Node");
  EXPECT_EQ(
      namesOf<ResizeReason::Code>(),
      "None Unknown AboveMaxGuest AboveMaxSockets Arm64 BelowBootSize FewerSockets Misaligned "
      "NoMaxGuest Vdpa DedicatedCpus Hugepages NotEnabled ShrinkNotEnabled UntestedRelease "
      "VfioMemory InvalidPod LimitRange LimitRangeDefault LimitTooLow PodResizeRefused QosChange "
      "Quota Deferred Infeasible PodResizeTimedOut PodResizeUnsupported AgentSilent CgroupTooSmall "
      "CgroupUnknown DomainNotRunning LauncherRefused LauncherUnreachable LockLimitTooLow NodeLacksMemory "
      "OutOfRange WrongDomain GuestDidNotAccept GuestKeptMemory GuestPaused GuestUsesMemory "
      "GuestUseUnknown OverheadTooLarge UseUnknown Migrated NotHeld NotRecorded NotServed Stopped "
      "Busy HasInstancetype NoInstancetype NoVirtualMachine OtherShape OvercommittedTarget "
      "OverheadRefused OwnResources Refused RestartRequired WouldNotStart Eviction UncheckedShrink");
}

TEST(StoredFormats, AReasonOfALaterVersionIsKept) {
  for (const std::string name : {"SolarFlare", "None", "Unknown"}) {
    const Record record =
        read(readRecord,
             fmt::format("spec: {{instanceUID: u, pod: {{}}, resize: {{phase: Failed, reason: {0}}}}}\n"
                         "status: {{serial: 1, state: Refused, reason: {0}}}",
                         name));
    EXPECT_EQ(record.resize.reason.code(), ResizeReason::Unknown);
    EXPECT_FALSE(record.resize.reason.empty());
    EXPECT_NE(record.resize.reason, ResizeReason::named("Other"));
    const Values written = valuesIn(toJson(record));
    EXPECT_EQ(written.at("/spec/resize/reason"), name);
    EXPECT_EQ(written.at("/status/reason"), name);
  }
}

TEST(StoredFormats, WhatIsWrongIsNamed) {
  EXPECT_EQ(errorOf(readRecord, "spec: {instanceUID: u, pod: {}}"), "spec: resize is required");
  EXPECT_THAT(errorOf(readRecord, "spec: {instanceUID: u, pod: {}, resize: {phase: Later}}"),
              testing::StartsWith("spec.resize.phase: \"Later\" is not one of GrowingPod, "));
  EXPECT_EQ(errorOf(readRecord,
                    "spec: {instanceUID: u, pod: {}, resize: {phase: Failed}, order: {serial: 1, node: a, "
                    "sockets: 65536}}"),
            "spec.order.sockets: expected a whole number from 0 to 65535, found 65536");
  EXPECT_EQ(errorOf(readKillRecord, "spec: {last: {time: noon}}"), "spec.last.time: not an RFC 3339 time");
  EXPECT_THAT(
      errorOf(readRescueRequest,
              "spec: {instanceUID: u, podUID: p, shortages: [{container: c, limitBytes: 1, useBytes: -1}]}"),
      testing::StartsWith("spec.shortages[0].useBytes: "));
}

TEST(StoredFormats, AKillRecordNeedsOnlyItsTime) {
  const KillRecord record = read(readKillRecord, "spec: {last: {time: '2026-01-01T00:00:00Z', pod: worker}}");
  EXPECT_EQ(record.count, 1);
  EXPECT_EQ(record.firstTime, record.last.time);
  EXPECT_EQ(record.name(), "kata.worker");
  const KillRecord longest{.last = {.pod = "abcde-" + std::string(247, 'x')}};
  EXPECT_EQ(longest.name(), "kata." + std::string(247, 'x'));
}

// A merge patch removes a shortage only with an empty list, and must not name a version or a status.
TEST(StoredFormats, ARescueRequestServesAsAPatch) {
  const std::string json = toJson(RescueRequest{.ns = "a", .name = "b"});
  EXPECT_THAT(json, testing::HasSubstr(R"("shortages":[])"));
  EXPECT_THAT(json, testing::Not(testing::ContainsRegex("resourceVersion|status")));
}

std::int64_t anyBelow(std::int64_t end) {
  return *rc::gen::resize(100, rc::gen::inRange<std::int64_t>(0, end));
}
bool anyBool() { return anyBelow(2) == 1; }
Bytes anyBytes() { return Bytes(anyBool() ? anyBelow(std::int64_t{1} << 50) : 0); }
Timestamp anyTime() { return Timestamp(std::chrono::seconds(anyBelow(UINT32_MAX))); }
std::string anyText() {
  return *rc::gen::element<std::string>("", "db", "true", "010", "\"a\"\\\n\x1b", "größe");
}

template <typename Enum>
Enum any() {
  return static_cast<Enum>(anyBelow(std::ssize(kNamesOf<Enum>)));
}

template <typename T>
std::optional<T> maybe(T value) {
  return anyBool() ? std::optional(std::move(value)) : std::nullopt;
}

ResizeReason anyReason() {
  const auto code = any<ResizeReason::Code>();
  return code == ResizeReason::Unknown ? ResizeReason::named("Later") : ResizeReason(code);
}

Resources anyResources() {
  Resources resources;
  if (anyBool()) resources.requests = {{kCpu, Millicores(anyBelow(64'000))}, {kMemory, anyBytes()}};
  if (anyBool()) resources.limits = {{kMemory, anyBytes()}};
  return resources;
}

template <typename T>
bool survivesStoring(const T& stored, T (*reader)(const Field&)) {
  const std::string json = toJson(stored);
  RC_LOG() << json;
  return readWith(reader, manifest::parseJson(json).value().root()).value() == stored;
}

RC_GTEST_PROP(RoundTrip, InstanceRecord, ()) {
  const auto size = [] { return VmSize{anyBytes(), anyBelow(512), anyBytes()}; };
  const Record record{
      anyText(),
      anyText(),
      anyText(),
      anyText(),
      {anyText(), anyText(), anyResources(), anyBytes()},
      {any<Resize::Phase>(), anyReason(), anyText(), anyTime(), size(), size(), size(), anyText(),
       anyResources(), anyResources(), anyBool()},
      anyBelow(INT64_MAX),
      maybe(Order{anyBelow(INT64_MAX), anyText(), maybe(anyBytes()), anyBelow(512), anyBelow(512),
                  anyBelow(512), maybe(anyBytes()), anyBool()}),
      maybe(OrderResult{anyBelow(INT64_MAX), any<OrderResult::State>(), anyReason(), anyText(),
                        maybe(anyBytes()), maybe(anyBelow(512)), maybe(anyBytes())})};
  RC_ASSERT(survivesStoring(record, readRecord));
}

RC_GTEST_PROP(RoundTrip, RescueRequest, ()) {
  RescueRequest request{anyText(), anyText(), anyText(), anyText(), anyText(), anyBytes()};
  for (auto left = anyBelow(3); left > 0; --left)
    request.shortages.push_back({anyText(), anyBytes(), anyBytes(), anyBytes()});
  for (auto left = anyBelow(3); left > 0; --left) {
    request.judgedPodUid = anyText();
    const Streak streak{1 + anyBelow(9), anyTime(), anyTime(), anyBytes(), anyBytes()};
    request.verdicts.push_back({anyText(), any<RescueDecision::Outcome>(), anyText(), anyTime(), anyText(),
                                anyBytes(), anyBytes(), anyBytes(), anyBytes(), anyBytes(),
                                anyBool() ? streak : Streak()});
  }
  RC_ASSERT(survivesStoring(request, readRescueRequest));
}

RC_GTEST_PROP(RoundTrip, KillRecord, ()) {
  const auto size = [] { return maybe(anyBytes()); };
  const auto sample = [] {
    return maybe(
        PastBreakdown{{anyBytes(), anyBytes(), anyBytes(), anyBytes(), anyBytes(), anyBytes(), anyBytes()},
                      std::chrono::seconds(anyBelow(86'400))});
  };
  KillRecord record{
      .ns = anyText(),
      .version = anyText(),
      .vm = anyText(),
      .count = anyBelow(1000),
      .firstTime = anyTime(),
      .last = {anyTime(), anyText(), anyText(), anyText(), anyText(), anyText(), any<Kill::Limit>(), size(),
               size(), size(), size(), size(), size(), sample(), sample()}};
  if (anyBool()) std::tie(record.ownerName, record.ownerUid) = std::pair(anyText(), "uid");
  RC_ASSERT(survivesStoring(record, readKillRecord));
}

RC_GTEST_PROP(RoundTrip, Ledger, ()) {
  Ledger ledger{.base = anyBytes(),
                .onPod = anyBool(),
                .setMemLock = anyBool(),
                .gated = anyBool(),
                .gatedTarget = anyBool()};
  ledger.total = ledger.base;
  for (auto left = anyBelow(4); left > 0; --left) {
    ledger.shares.push_back({fmt::format("policy/{}", left), anyBytes()});
    ledger.total += ledger.shares.back().bytes;
    if (anyBool()) ledger.growth.push_back({ledger.shares.back().name, anyBytes() / 16});
  }
  RC_ASSERT(parseLedger(toJson(ledger)).value() == ledger);
  ledger.total += Bytes(1);
  RC_ASSERT(!parseLedger(toJson(ledger)).has_value());
}

}  // namespace
}  // namespace vmfit::api
