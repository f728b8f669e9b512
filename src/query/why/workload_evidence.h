#pragma once

#include <initializer_list>
#include <unordered_map>

#include "core/api/by_ref.h"
#include "core/rules/finding.h"
#include "core/sizing/kubevirt/vm_sizing.h"
#include "query/why/diagnosis.h"

namespace vmfit::why {

/// All that is known of one VM or pod. It points into the evidence. Lists are in order of time.
struct WorkloadEvidence {
  api::ObjectRef subject;
  const Trace* machine = nullptr;
  const Trace* instance = nullptr;
  std::vector<const Trace*> pods;
  std::vector<const Trace*> migrations;
  std::vector<const Remark*> events;
  std::vector<const Remark*> conditions;
  const api::KillRecord* killRecord = nullptr;
  const api::Record* resizeRecord = nullptr;

  // Indexes, because each of any number of Events is held against the rest.
  api::ByRef<const Trace*> podsAndMigrations;
  /// The first Event that says that an object has started, and the first that it has got a pod.
  std::unordered_map<std::string, const Remark*> firstStart, firstPod;

  // What the engine and `check` make of its spec, where that is known.
  const sizing::Environment* env = nullptr;
  const api::Workload* workload = nullptr;
  std::optional<sizing::VmSizing> sized;
  std::vector<rules::Finding> findings;

  bool isPod() const { return subject.kind == "Pod"; }
  /// Of a pod that has gone without a KillRecord, nothing says that it was not.
  bool mayBeKata() const;
  bool isEmpty() const;
  bool isRunning() const;
  const Trace* podNamed(std::string_view name) const;
  /// The first finding of this rule, in the first of these phases that has one.
  const rules::Finding* finding(rules::Rule rule, std::initializer_list<rules::Phase> phases) const;
  /// What the VM was about when this was said: starting, migrating or being resized.
  Trouble stageOf(const Remark& remark) const;
};

/// Leaves the engine's part empty.
WorkloadEvidence evidenceAbout(const api::ObjectRef& subject, const Evidence& all);

/// A cause with the remark's time, count and words.
Cause causeFrom(const Remark& remark, std::string_view id, Trouble trouble);

}  // namespace vmfit::why
