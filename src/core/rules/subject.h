#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/rules/finding.h"
#include "core/rules/quota_book.h"
#include "core/sizing/kubevirt/vm_sizing.h"

namespace vmfit::rules {

/// One workload under check, and its findings so far.
struct Subject {
  const api::Workload& workload;
  const sizing::Environment& env;
  const QuotaBook& quotas;
  const sizing::VmSizing* sized = nullptr;  ///< Null for a Kata pod.
  std::vector<Finding> findings;

  const std::string& ns() const { return workload.meta.ref.ns; }
  const api::NamespaceContext& neighbours() const { return env.context->in(ns()); }
  const api::Vm& vm() const { return *workload.vm(); }

  /// A line of zero points at the object itself.
  void report(Rule rule, Severity severity, Phase phase, int line, std::string message, std::string fix) {
    findings.push_back({rule, severity, phase, workload.meta.ref, workload.meta.source.at(line),
                        std::move(message), std::move(fix)});
  }

  /// The VM after an edit of its spec, unless KubeVirt would refuse that. Fixes are tried before they are
  /// offered.
  template <typename Edit>
  std::optional<sizing::VmSizing> tryEdit(const Edit& edit) const {
    api::Vm edited = vm();
    edited.admitted = false;
    edit(edited.spec);
    auto result = sizing::sizeVm(edited, ns(), env);
    if (!result || result->refused()) return std::nullopt;
    return std::move(*result);
  }
};

/// A pod that a workload needs at one moment of its life.
struct RequiredPod {
  const api::PodSpec& pod;
  Phase phase = Phase::Start;
  Severity severity = Severity::Error;
  std::string what;  ///< "the launcher pod".
  int line = 0;
};

}  // namespace vmfit::rules
