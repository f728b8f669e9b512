#include "query/why/evidence.h"

#include <algorithm>
#include <array>

#include "core/api/stored.h"

namespace vmfit::why {
namespace {

using api::Field;
using api::readTimestamp;

/// Conditions that mean trouble, with the status in which they do.
constexpr auto kTroubles = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"Failure", "True"},
     {"RestartRequired", "True"},
     {"Synchronized", "False"},
     {"LiveMigratable", "False"},
     {"HotMemoryChange", "False"},
     {"PodScheduled", "False"},
     {"PodResizePending", "True"},
     {"migrationRejectedByResourceQuota", "True"}});

api::ObjectRef referenceIn(const Field& fields, std::string_view kind, std::string_view defaultNamespace) {
  const std::string_view ns = fields["namespace"].text();
  return {std::string(kind), std::string(ns.empty() ? defaultNamespace : ns), fields["name"].string()};
}

/// Of either API group: they differ in the names of their fields.
Remark readEvent(const Field& event, std::string_view defaultNamespace) {
  const auto either = [&](const char* core, const char* newer) {
    return event[core].present() ? event[core] : event[newer];
  };
  const api::ObjectRef own = referenceIn(event["metadata"], "Event", defaultNamespace);
  const Field about = either("involvedObject", "regarding");
  const Field series = event["series"];
  Remark remark{.about = referenceIn(about, about["kind"].text(), own.ns),
                .aboutUid = about["uid"].string(),
                .reason = event["reason"].string(),
                .message = either("message", "note").string(),
                .count = std::max({std::int64_t{1}, either("count", "deprecatedCount").count().value_or(0),
                                   series["count"].count().value_or(0)}),
                .warning = event["type"].text() == "Warning",
                .eventName = own.name};
  for (const Field time : {series["lastObservedTime"], either("lastTimestamp", "deprecatedLastTimestamp"),
                           event["eventTime"], event["metadata"]["creationTimestamp"]}) {
    if (!remark.time) remark.time = readTimestamp(time);
  }
  return remark;
}

void readConditions(const Field& status, Trace& trace) {
  for (const Field condition : status["conditions"].items()) {
    const std::pair state{condition["type"].text(), condition["status"].text()};
    trace.resizing |=
        state.second == "True" && (state.first == "HotMemoryChange" || state.first == "HotVCPUChange");
    if (std::ranges::count(kTroubles, state) == 0) continue;
    const auto changed = readTimestamp(condition["lastTransitionTime"]);
    trace.remarks.push_back({.about = trace.ref,
                             .aboutUid = trace.uid,
                             .condition = std::string(state.first),
                             .reason = condition["reason"].string(),
                             .message = condition["message"].string(),
                             .time = changed ? changed : readTimestamp(condition["lastProbeTime"])});
  }
}

void readInstanceStatus(const Field& status, Trace& trace) {
  for (const Field transition : status["phaseTransitionTimestamps"].items()) {
    if (transition["phase"].text() == "Running") {
      trace.runningSince = readTimestamp(transition["phaseTransitionTimestamp"]);
    }
  }
  const auto atBoot = status["memory"]["guestAtBoot"].quantity();
  trace.grown = atBoot && status["memory"]["guestRequested"].quantity() > atBoot;
  if (const Field last = status["migrationState"]; last["failed"].isTrue()) {
    trace.remarks.push_back({.about = trace.ref,
                             .aboutUid = trace.uid,
                             .condition = "migrationState",
                             .reason = "FailedMigration",
                             .message = last["failureReason"].string(),
                             .time = readTimestamp(last["endTimestamp"])});
  }
}

void readPodTrace(const Field& pod, Trace& trace) {
  for (const Field owner : pod["metadata"]["ownerReferences"].items()) {
    if (owner["kind"].text() != "VirtualMachineInstance") continue;
    trace.vmi = owner["name"].text();
    trace.vmiUid = owner["uid"].text();
  }
  trace.spec = api::readPodSpec(pod["spec"]);
  trace.node = pod["spec"]["nodeName"].text();
  trace.migrationTarget = pod["metadata"]["labels"]["kubevirt.io/migrationJobUID"].present();

  const Field status = pod["status"];
  for (const char* list : {"containerStatuses", "initContainerStatuses"}) {
    for (const Field container : status[list].items()) {
      for (const Field end : {container["lastState"]["terminated"], container["state"]["terminated"]}) {
        if (!end.isSet()) continue;
        // Windows and some runtimes report codes below zero, which are none of those that matter here.
        const manifest::Value* code = end["exitCode"].node();
        const bool negative = code != nullptr && code->text.starts_with('-');
        trace.endings.push_back({container["name"].string(), end["reason"].string(),
                                 negative ? 1 : end["exitCode"].count().value_or(0),
                                 readTimestamp(end["finishedAt"])});
      }
    }
  }
  if (trace.phase == "Failed" && status["reason"].present()) {
    trace.remarks.push_back({.about = trace.ref,
                             .aboutUid = trace.uid,
                             .condition = "status",
                             .reason = status["reason"].string(),
                             .message = status["message"].string(),
                             .time = trace.endings.empty() ? trace.created : trace.endings.back().time});
  }
}

Trace readTrace(const Field& object, const api::Origin& origin) {
  const Field metadata = object["metadata"];
  const Field status = object["status"];
  Trace trace{.ref = referenceIn(metadata, origin.kind, origin.defaultNamespace),
              .uid = metadata["uid"].string(),
              .phase = status[origin.kind == "VirtualMachine" ? "printableStatus" : "phase"].string(),
              .created = readTimestamp(metadata["creationTimestamp"])};
  readConditions(status, trace);
  if (origin.kind == "VirtualMachineInstance") readInstanceStatus(status, trace);
  if (origin.kind == "VirtualMachineInstanceMigration") trace.vmi = object["spec"]["vmiName"].text();
  if (origin.kind == "Pod") readPodTrace(object, trace);
  return trace;
}

const std::string& namespaceOf(const Remark& event) { return event.about.ns; }
const std::string& namespaceOf(const Trace& trace) { return trace.ref.ns; }
const std::string& namespaceOf(const auto& record) { return record.ns; }

}  // namespace

bool Remark::says(std::string_view words) const {
  // virt-handler puts some errors where the reason belongs.
  return message.find(words) != std::string::npos || reason.find(words) != std::string::npos;
}

Result<void> Evidence::add(const manifest::Value& root, const api::Origin& origin) {
  const auto keep = [&](auto list, const auto& reader) -> Result<void> {
    auto read = api::readWith(reader, root);
    if (!read)
      return fail(Error{fmt::format("{}: {}", origin.kind, read.error().message), read.error().line});
    if constexpr (requires { read->ns; }) {
      if (read->ns.empty()) read->ns = origin.defaultNamespace;
    }
    (namespaces[namespaceOf(*read)].*list).push_back(std::move(*read));
    return {};
  };
  const auto is = [&](std::string_view group, std::string_view kind) {
    return origin.kind == kind &&
           (group.empty() ? origin.apiVersion == "v1" : origin.apiVersion.starts_with(group));
  };
  if (is("", "Event") || is("events.k8s.io/", "Event")) {
    return keep(&InNamespace::events,
                [&](const Field& event) { return readEvent(event, origin.defaultNamespace); });
  }
  if (is("vmfit.io/", "KillRecord")) return keep(&InNamespace::kills, api::readKillRecord);
  if (is("vmfit.io/", "InstanceRecord")) return keep(&InNamespace::resizes, api::readRecord);
  if (is("", "Pod") || is("kubevirt.io/", "VirtualMachine") || is("kubevirt.io/", "VirtualMachineInstance") ||
      is("kubevirt.io/", "VirtualMachineInstanceMigration")) {
    return keep(&InNamespace::traces, [&](const Field& object) { return readTrace(object, origin); });
  }
  return {};
}

}  // namespace vmfit::why
