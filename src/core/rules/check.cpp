#include "core/rules/check.h"

#include <array>

#include "core/rules/input_warnings.h"
#include "core/rules/kata.h"
#include "core/rules/pod_rules.h"
#include "core/rules/rules.h"
#include "core/rules/vm_rules.h"
#include "core/sizing/workload.h"

namespace vmfit::rules {
namespace {

Result<CheckedWorkload> verdictOnVm(Subject& subject) {
  auto sized = sizing::sizeVm(subject.vm(), subject.ns(), subject.env);
  if (!sized) return fail(sized.error());
  subject.sized = &*sized;
  return checked([&] {
    checkVm(subject);
    return CheckedWorkload{std::move(subject.findings), std::move(sized->assumptions), std::move(*sized)};
  });
}

Result<CheckedWorkload> verdictOnKataPod(Subject& subject) {
  const sizing::Environment& env = subject.env;
  auto sized = sizing::sizeKata(*subject.workload.pod(), subject.ns(), env);
  if (!sized) return fail(sized.error());
  return checked([&] {
    const RequiredPod start{sized->pod, Phase::Start, Severity::Error, "the pod"};
    checkAdmission(subject, start);
    checkQuotaAtStart(subject, start);
    checkNodes(subject, start);
    for (Finding& finding :
         checkKata(subject.workload.meta, *sized, sizing::kataContextOf(subject.ns(), env), env.kata)) {
      subject.findings.push_back(std::move(finding));
    }
    return CheckedWorkload{std::move(subject.findings), std::move(sized->assumptions), {}, std::move(*sized)};
  });
}

}  // namespace

std::optional<api::PodSpec> podOf(const api::Workload& workload, const sizing::Environment& env) {
  const std::string& ns = workload.meta.ref.ns;
  if (const auto* vm = workload.vm()) {
    auto sized = sizing::sizeVm(*vm, ns, env);
    return sized && !sized->refused() ? std::optional(std::move(sized->pod)) : std::nullopt;
  }
  auto sized = sizing::sizeKata(*workload.pod(), ns, env);
  return sized ? std::optional(std::move(sized->pod)) : std::nullopt;
}

Charges chargesOf(const api::Workload& workload, const sizing::Environment& env) {
  const auto pod = podOf(workload, env);
  if (!pod) return {};
  // An overflow is reported when the workload is checked.
  return checked([&] { return chargesOf(*pod, workload.meta.ref.ns, env); }).value_or(Charges());
}

Result<CheckedWorkload> checkWorkload(const api::Workload& workload, const sizing::Environment& env,
                                      const QuotaBook& quotas) {
  Subject subject{.workload = workload,
                  .env = env,
                  .quotas = quotas,
                  .findings = checkInputWarnings(workload.meta, workload.warnings)};
  return workload.vm() ? verdictOnVm(subject) : verdictOnKataPod(subject);
}

Result<CheckedWorkload> checkAlone(const api::Workload& workload, const sizing::Environment& env,
                                   const api::Workload* before) {
  const auto quotas = checked([&] {
    QuotaBook book;
    for (Claim& claim : claimsOf(std::array{&workload}, env)) {
      if (before && claim.stage == Claim::Stage::Running && !claim.runningPod)
        claim.runningPod = podOf(*before, env);
      book.charge(claim, chargesOf(workload, env));
    }
    return book;
  });
  if (!quotas) return fail(quotas.error());
  return checkWorkload(workload, env, *quotas);
}

bool isSilencedInNamespace(Rule rule, std::string_view ns, const sizing::Environment& env) {
  const auto& object = env.context->in(ns).object;
  return object && silences(object->meta.annotations, rule);
}

bool isSilenced(Rule rule, const api::Workload& workload, const sizing::Environment& env) {
  const api::Labels& ofTemplate =
      workload.vm() ? workload.vm()->spec.annotations : workload.pod()->annotations;
  return silences(workload.meta.annotations, rule) || silences(ofTemplate, rule) ||
         isSilencedInNamespace(rule, workload.meta.ref.ns, env);
}

}  // namespace vmfit::rules
