#include "plan/resize/forecast.h"

#include <algorithm>

#include "plan/resize/aftermath.h"
#include "plan/resize/pod_objection.h"
#include "plan/resize/pod_size.h"
#include "plan/resize/wish.h"
#include "sizing/kubevirt/vm_sizing.h"

namespace vmfit::plan {
namespace {

using Route = Forecast::Route;

model::Vm edited(model::Vm vm, const ResizeRequest& request) {
  if (request.memory) {
    vm.spec.memory.guest = *request.memory;
    vm.spec.memory.written = true;
  }
  if (request.sockets) vm.spec.cpu.sockets = *request.sockets;
  if (request.instancetype)
    vm.instancetype = {.name = *request.instancetype, .namespaced = vm.instancetype->namespaced};
  if (request.overhead) vm.spec.annotations.set(kResizeOverheadAnnotation, Quantity(*request.overhead).str());
  return vm;
}

std::optional<Cause> objectToRequest(const model::Vm& vm, const ResizeRequest& request) {
  const bool sizesGuest = request.memory || request.sockets;
  if (vm.bare && (sizesGuest || request.instancetype))
    return Cause{"NoVirtualMachine",
                 "only its overhead can change: KubeVirt resizes a VMI through its VirtualMachine"};
  if (vm.instancetype && sizesGuest) {
    return Cause{"HasInstancetype",
                 fmt::format("its size is that of the instancetype {}; name another with --instancetype",
                             vm.instancetype->name)};
  }
  if (!vm.instancetype && request.instancetype)
    return Cause{"NoInstancetype", "it has no instancetype; use --memory and --sockets"};
  return std::nullopt;
}

/// The guest and vCPUs aside, two instancetypes must agree for KubeVirt to go from one to the other live.
bool differsBeyondSize(const model::VmiSpec& a, const model::VmiSpec& b) {
  return std::max<std::int64_t>(a.cpu.cores, 1) != std::max<std::int64_t>(b.cpu.cores, 1) ||
         std::max<std::int64_t>(a.cpu.threads, 1) != std::max<std::int64_t>(b.cpu.threads, 1) ||
         a.cpu.dedicated != b.cpu.dedicated || a.memory.pageSize != b.memory.pageSize ||
         a.passthrough.size() != b.passthrough.size();
}

/// Whether KubeVirt would migrate the VM for this, and if not, adds the reason to `cause`.
bool migratesFor(const model::Instance& vmi, const Forecast& forecast, const sizing::Environment& env,
                 Cause& cause) {
  if (forecast.to.guest == forecast.from.guest && forecast.to.sockets == forecast.from.sockets) return false;
  if (!env.kubevirt->liveUpdate) return false;
  if (!vmi.migratable) {
    cause.message += ", and it cannot migrate";
  } else if (env.knowsKubeVirt() && !env.kubevirt->updatesByMigration) {
    cause.message += ", and LiveMigrate is not among KubeVirt's workloadUpdateMethods";
  } else {
    return true;
  }
  return false;
}

void chooseRoute(Forecast& forecast, const Observed& running, const sizing::VmSizing& wanted,
                 const sizing::Environment& env) {
  const model::Instance& vmi = running.vmi;
  const model::Launcher& pod = running.pods.front();
  const model::NamespaceContext& ns = env.context->in(vmi.ns);
  const auto decide = [&](Route route, const std::optional<Cause>& cause,
                          const std::optional<Cause>& refusal) {
    forecast.route = refusal ? Route::Never : route;
    forecast.cause = refusal ? *refusal : cause.value_or(Cause());
  };
  const auto byRestart = [&](const Cause& cause) {
    forecast.podAfter = model::cpuAndMemoryOf(wanted.compute());
    decide(Route::Restart, cause, objectToPod(wanted.pod, &pod.spec, &pod.spec, ns));
  };
  if (auto cause = hotplugObstacle(vmi, forecast.from, forecast.to)) {
    return cause->reason == "Misaligned" ? decide(Route::Never, cause, {}) : byRestart(*cause);
  }
  if (differsBeyondSize(vmi.spec, wanted.vmi))
    return byRestart({"OtherShape", "more than its memory and its sockets would change"});

  const bool passesThroughVmi = forecast.to.sockets != forecast.from.sockets ||
                                (vmi.migratable && forecast.to.guest > forecast.from.guest);
  if (running.machine->frozen && passesThroughVmi)
    return byRestart(
        {"RestartRequired",
         "KubeVirt changes nothing live in a VM that has, or would get, an edit that takes a restart"});

  const model::PodSpec after = withCompute(pod.spec, forecast.podAfter);
  auto cause = inPlaceObstacle(vmi, forecast.from, forecast.to, env);
  if (!cause) cause = podObstacle(vmi, pod, forecast.to, forecast.podAfter, env);
  if (!cause) return decide(Route::InPlace, {}, objectToPod(after, &pod.spec, &pod.spec, ns));
  if (!migratesFor(vmi, forecast, env, *cause)) return byRestart(*cause);
  decide(Route::Migration, cause, objectToPod(after, nullptr, &pod.spec, ns));
  if (forecast.to.guest < forecast.from.guest)
    forecast.warnings.emplace_back(
        "KubeVirt does not look at how much memory the guest uses before it takes some away.");
}

Observed withEdit(Observed running, const model::Vm& before, const model::Vm& after,
                  const ResizeRequest& request) {
  // KubeVirt changes sockets live only within a `domain.cpu` that was there at the start.
  const model::CpuSpec& cpu = before.spec.cpu;
  const bool addsCpu =
      request.sockets && !cpu.hasTopology() && cpu.maxSockets == 0 && !cpu.namesModel && !cpu.dedicated;
  running.machine = {.vm = after, .frozen = addsCpu || (running.machine && running.machine->frozen)};
  return running;
}

Forecast forRunning(Observed running, const sizing::VmSizing& wanted, const ResizeRequest& request,
                    const sizing::Environment& env) {
  model::Instance& vmi = running.vmi;
  if (running.pods.size() != 1 || vmi.migrating || (vmi.pending() && !needsNoHold(vmi, env)) ||
      (running.record && !running.record->resize.isOver()))
    return {.route = Route::Never,
            .cause = {"Busy", "another resize or a migration is under way; try again after it"}};
  const model::Launcher& pod = running.pods.front();
  const model::RecordedPod recorded = recordedPod(running, pod, env);
  Forecast forecast{.from = presentSize(vmi, recorded), .podBefore = settledResources(pod)};

  const auto annotations = revisedAnnotations(running, env);
  if (!annotations) return {.route = Route::Never, .cause = {"OverheadRefused", annotations.error().message}};
  if (*annotations) vmi.spec.annotations = **annotations;
  const bool whole = request.instancetype.has_value();
  forecast.to = sizeWith(vmi, whole || request.memory ? wanted.guest : vmi.guest(), env);
  if (whole || request.sockets) forecast.to.sockets = wanted.vmi.cpu.sockets;
  if (!inPlaceFor(vmi.ns, env).overhead) {
    // No ledger follows the annotation, so it counts from the next start.
    const std::string* present = vmi.spec.annotations.find(kResizeOverheadAnnotation);
    const Bytes before = present ? Quantity::parse(*present).value_or(Quantity()).bytes() : Bytes();
    forecast.to.overheadGrowth =
        std::max(forecast.to.overheadGrowth + request.overhead.value_or(before) - before, Bytes());
  } else if (forecast.to.overheadGrowth < forecast.from.overheadGrowth && !inPlaceFor(vmi.ns, env).shrink) {
    forecast.to.overheadGrowth = forecast.from.overheadGrowth;
    forecast.warnings.emplace_back("The pod keeps its larger overhead until the VM migrates or restarts.");
  }
  forecast.podAfter = resourcesAfter(vmi, pod, recorded, forecast.from, forecast.to, env);
  if (forecast.to != forecast.from) {
    chooseRoute(forecast, running, wanted, env);
  } else if (running.record && running.record->resize.reason == "GuestDidNotAccept" &&
             vmi.guestCurrent < vmi.guest()) {
    forecast.route = Route::Never;
    forecast.cause = {running.record->resize.reason, running.record->resize.message};
  }
  return forecast;
}

Forecast forStopped(const model::Workload& workload, const sizing::VmSizing& wanted,
                    const sizing::Environment& env) {
  const std::string& ns = workload.meta.ref.ns;
  Forecast forecast{.route = Route::Restart,
                    .cause = {"Stopped", "it is not running"},
                    .to = {wanted.guest, wanted.vmi.cpu.sockets, wanted.ledger.total},
                    .podAfter = model::cpuAndMemoryOf(wanted.compute())};
  if (const auto is = sizing::sizeVm(*workload.vm(), ns, env); is && !is->refused()) {
    forecast.from = {is->guest, is->vmi.cpu.sockets, is->ledger.total};
    forecast.podBefore = model::cpuAndMemoryOf(is->compute());
  }
  if (auto refusal = objectToPod(wanted.pod, nullptr, nullptr, env.context->in(ns))) {
    forecast.route = Route::Never;
    forecast.cause = std::move(*refusal);
  }
  return forecast;
}

Cause causeOf(const sizing::Refusal& refusal) {
  return {"Refused", fmt::format("{}; {}", refusal.message, refusal.fix)};
}

}  // namespace

Result<Observed> asIfRunning(const model::Workload& workload, const sizing::Environment& env) {
  const auto sized = sizing::sizeVm(*workload.vm(), workload.meta.ref.ns, env);
  if (!sized) return fail(sized.error());
  if (sized->refused()) return fail("it cannot start as it is: {}", causeOf(sized->refusals.front()).message);
  const model::Resources compute = model::cpuAndMemoryOf(sized->compute());
  Observed observed{.vmi = {.ns = workload.meta.ref.ns,
                            .name = workload.meta.ref.name,
                            .spec = sized->vmi,
                            .running = true,
                            .migratable = sizing::migrationObstacle(sized->vmi, env).empty(),
                            .guestAtBoot = workload.vm()->guestAtBoot.value_or(sized->guest),
                            .guestRequested = sized->guest,
                            .socketsPlugged = sized->vmi.cpu.sockets},
                    .pods = {{.spec = sized->pod,
                              .compute = compute,
                              .inForce = compute,
                              .growthAtCreation = sized->ledger.totalGrowth()}}};
  if (!sized->ledger.empty())
    observed.vmi.spec.annotations.set(model::kLedgerAnnotation, toJson(sized->ledger));
  return observed;
}

Result<Forecast> forecastResize(const model::Workload& workload, const Observed* running,
                                const ResizeRequest& request, const sizing::Environment& env) {
  if (auto cause = objectToRequest(*workload.vm(), request)) return Forecast{Route::Never, std::move(*cause)};
  const model::Vm vm = edited(*workload.vm(), request);
  return sizing::sizeVm(vm, workload.meta.ref.ns, env).and_then([&](const sizing::VmSizing& wanted) {
    return checked([&] {
      if (wanted.refused()) return Forecast{Route::Never, causeOf(wanted.refusals.front())};
      Forecast forecast =
          running ? forRunning(withEdit(*running, *workload.vm(), vm, request), wanted, request, env)
                  : forStopped(workload, wanted, env);
      if (forecast.route != Route::Never) warnOfAftermath(forecast, workload, vm, env);
      return forecast;
    });
  });
}

}  // namespace vmfit::plan
