#include "core/resize/forecast.h"

#include <algorithm>

#include "core/resize/desired_size.h"
#include "core/resize/hazard.h"
#include "core/resize/migration_target.h"
#include "core/resize/next_start.h"
#include "core/resize/pod_objection.h"
#include "core/resize/pod_size.h"
#include "core/rules/distribution_fixes.h"
#include "core/sizing/harvester.h"
#include "core/sizing/kubevirt/hotplug.h"
#include "core/sizing/kubevirt/overhead.h"
#include "core/sizing/kubevirt/rollout.h"

namespace vmfit::resize {
namespace {

using Route = Forecast::Route;

/// One edit of one VM.
struct Proposal {
  const api::Workload& workload;
  const cluster::ClusterState& cluster;  ///< As it is before the edit.
  const sizing::Environment& env;
  ResizeRequest request;
  api::Vm vm;  ///< After the edit.
  sizing::VmSizing wanted;
  std::optional<Obstacle> restart;  ///< Why KubeVirt would pass none of it on.
};

Bytes hugepagesOf(const api::PodSpec& pod) {
  Bytes sum;
  if (const api::Container* compute = pod.find(api::kComputeContainer)) {
    for (const auto& [name, amount] : compute->resources.requests) {
      if (name.starts_with(api::kHugepagesPrefix)) sum += amount.bytes();
    }
  }
  return sum;
}

std::optional<Obstacle> objectToRequest(const api::Vm& vm, const ResizeRequest& request) {
  const bool sizesGuest = request.memory || request.sockets;
  if (vm.bare && (sizesGuest || request.instancetype))
    return Obstacle{Reason::NoVirtualMachine,
                    "only its overhead can change: KubeVirt resizes a VMI through its VirtualMachine"};
  if (vm.instancetype && sizesGuest) {
    return Obstacle{Reason::HasInstancetype,
                    fmt::format("its size is that of the instancetype {}; name another with --instancetype",
                                vm.instancetype->name)};
  }
  if (!vm.instancetype && request.instancetype)
    return Obstacle{Reason::NoInstancetype, "it has no instancetype; use --memory and --sockets"};
  return std::nullopt;
}

std::optional<Obstacle> restartCause(const api::Workload& workload, const api::Vm& after,
                                     const DependentFields& dependent, const sizing::Environment& env) {
  if (!dependent.empty()) {
    return Obstacle{Reason::OwnResources,
                    "the resources or maximums set in the VM's template have to change with its size, and "
                    "KubeVirt applies that only at a start"};
  }
  const std::string field = fieldThatTakesRestart(*workload.vm(), after, workload.meta.ref.ns, env);
  if (field.empty()) return std::nullopt;
  if (!after.instancetype) {
    return Obstacle{Reason::RestartRequired, fmt::format("KubeVirt resizes nothing live once {} is {}", field,
                                                         field == "cpu.cores" ? "changed" : "added")};
  }
  return Obstacle{Reason::OtherShape,
                  fmt::format("the instancetypes also differ in {}, and KubeVirt changes only the "
                              "guest and the sockets live",
                              field)};
}

/// virt-handler plugs memory only into a pod that requests the VMI's request and the whole overhead.
std::optional<Obstacle> objectToTarget(const api::Instance& vmi, const Forecast& forecast,
                                       const sizing::Environment& env) {
  if (forecast.to.guest == forecast.from.guest || vmi.spec.memory.pageSize) return std::nullopt;
  const api::VmiSpec spec = sizing::withSize(vmi.spec, forecast.to.guest, forecast.to.sockets, env);
  const Bytes demanded =
      spec.resources.requests.getOrZero(api::kMemory).bytes() + sumOf(sizing::launcherOverhead(spec, env));
  if (computeAt(vmi, forecast.to, env).requests.getOrZero(api::kMemory).bytes() >= demanded)
    return std::nullopt;
  return Obstacle{
      Reason::OvercommittedTarget,
      fmt::format("{}, and with {} virt-handler would find the pod to migrate to too small, and leave "
                  "the guest as it is; stop the VM to resize it",
                  forecast.cause.message,
                  spec.overcommitGuestOverhead ? "overcommitGuestOverhead" : "memoryOvercommit")};
}

/// Whether KubeVirt would migrate the VM for this, and if not, adds the reason to `cause`.
bool migratesFor(const api::Instance& vmi, const Forecast& forecast, const sizing::Environment& env,
                 Obstacle& cause) {
  if (forecast.to.guest == forecast.from.guest && forecast.to.sockets == forecast.from.sockets) return false;
  if (!sizing::updatesLive(env)) return false;
  if (!vmi.migratable) {
    cause.message += ", and it cannot migrate";
  } else if (env.knowsKubeVirt() && !env.kubevirt->updatesByMigration) {
    cause.message += ", and LiveMigrate is not among KubeVirt's workloadUpdateMethods";
  } else {
    return true;
  }
  return false;
}

/// What rules out a change of the running VM, in place or by migration.
std::optional<Obstacle> liveObstacle(const Forecast& forecast, const Observed& running,
                                     const Proposal& proposal) {
  const api::Instance& vmi = running.vmi;
  const auto& [from, to] = std::tie(forecast.from, forecast.to);
  if (auto cause = hotplugObstacle(vmi, from, to)) return cause;
  if (proposal.restart) return proposal.restart;
  const bool passesThroughVmi = to.sockets != from.sockets || (vmi.migratable && to.guest > from.guest);
  if (running.machine->frozen && passesThroughVmi)
    return Obstacle{Reason::RestartRequired,
                    "KubeVirt resizes nothing live while an earlier edit waits for a restart"};
  return to.guest == from.guest ? std::nullopt : virtioMemObstacle(vmi.spec);
}

void chooseRoute(Forecast& forecast, const Observed& running, const Proposal& proposal) {
  const api::Instance& vmi = running.vmi;
  const api::Launcher& pod = running.pods.front();
  const sizing::Environment& env = proposal.env;
  const auto decide = [&](Route route, const std::optional<Obstacle>& cause,
                          const std::optional<Obstacle>& refusal) {
    forecast.route = refusal ? Route::Never : route;
    forecast.cause = refusal ? *refusal : cause.value_or(Obstacle());
  };
  const auto byRestart = [&](const Obstacle& cause) {
    forecast.podAfter = api::cpuAndMemoryOf(proposal.wanted.compute());
    decide(Route::Restart, cause, objectToPod(proposal.wanted.pod, &pod.spec, vmi.ns, proposal.cluster));
  };
  if (const auto cause = liveObstacle(forecast, running, proposal))
    return cause->reason == Reason::Misaligned ? decide(Route::Never, cause, {}) : byRestart(*cause);

  const api::PodSpec after = withCompute(pod.spec, forecast.podAfter);
  auto cause = inPlaceObstacle(vmi, forecast.from, forecast.to, env);
  const bool keptFromKubeVirt =
      running.machine->frozen || (forecast.to.guest < forecast.from.guest && checksShrinks(vmi.ns, env));
  if (!cause) cause = podObstacle(vmi, pod, forecast.to, forecast.podAfter, env);
  if (cause && (keptFromKubeVirt || !migratesFor(vmi, forecast, env, *cause))) return byRestart(*cause);
  if (vmi.paused && forecast.to.guest != forecast.from.guest)
    return decide(Route::Never,
                  Obstacle{Reason::GuestPaused,
                           "the VM is paused, and only a guest that runs takes or gives "
                           "back memory; unpause it first"},
                  {});
  if (!cause && !vmi.migratable && forecast.to.guest != forecast.from.guest &&
      !env.traits().clearsRestartRequired) {
    forecast.warnings.push_back(
        fmt::format("KubeVirt {} will show RestartRequired until the VM restarts, and until then adds no "
                    "sockets after this resize.",
                    env.release.name));
  }
  if (!cause) return decide(Route::InPlace, {}, objectToPod(after, &pod.spec, vmi.ns, proposal.cluster));
  forecast.cause = *cause;
  const auto refusal = objectToTarget(vmi, forecast, env);
  const api::PodSpec target = keepsRoomForShrink(vmi, env)
                                  ? withCompute(pod.spec, atLeast(forecast.podAfter, forecast.podBefore))
                                  : after;
  const cluster::Companions raise{.raisedByHarvester = sizing::harvesterQuotaRaise(vmi.spec, target, env)};
  decide(Route::Migration, cause,
         refusal ? refusal : objectToPod(target, nullptr, vmi.ns, proposal.cluster, kMigrationTarget, raise));
}

bool awaitsGuest(const Reason& reason) {
  return reason == Reason::GuestDidNotAccept || reason == Reason::GuestPaused;
}

bool passesNoEditOn(const Observed& running, const sizing::Environment& env) {
  if (!running.machine) return false;
  return env.traits().clearsRestartRequired ? running.machine->frozen : running.machine->restartRequired;
}

Forecast forRunning(Observed running, const Proposal& proposal) {
  const ResizeRequest& request = proposal.request;
  const sizing::VmSizing& wanted = proposal.wanted;
  const sizing::Environment& env = proposal.env;
  const bool frozen = passesNoEditOn(running, env);
  running.machine = {.vm = proposal.vm, .frozen = frozen};
  api::Instance& vmi = running.vmi;
  if (running.pods.size() != 1 || vmi.migrating || (vmi.pending() && !needsNoHold(vmi, env)) ||
      (running.record && !running.record->resize.isOver()))
    return {.route = Route::Never,
            .cause = {Reason::Busy, "another resize or a migration is under way; try again after it"}};
  const api::Launcher& pod = running.pods.front();
  const api::RecordedPod recorded = recordedPod(running, pod, env);
  Forecast forecast{.from = presentSize(vmi, recorded), .podBefore = settledResources(pod)};

  const auto annotations = revisedAnnotations(running, env);
  if (!annotations)
    return {.route = Route::Never, .cause = {Reason::OverheadRefused, annotations.error().message}};
  if (*annotations) vmi.spec.annotations = **annotations;
  const bool whole = request.instancetype.has_value();
  forecast.to = sizeWith(vmi, whole || request.memory ? wanted.guest : vmi.guest(), env);
  if (whole || request.sockets) forecast.to.sockets = wanted.vmi.cpu.sockets;
  if (!inPlaceFor(vmi.ns, env).overhead) {
    // No ledger follows the annotation, so it counts from the next start.
    const std::string* present = vmi.spec.annotations.find(api::kResizeOverheadAnnotation);
    const Bytes before = present ? Quantity::parse(*present).value_or(Quantity()).bytes() : Bytes();
    forecast.to.overheadGrowth =
        std::max(forecast.to.overheadGrowth + request.overhead.value_or(before) - before, Bytes());
  } else if (forecast.to.overheadGrowth < forecast.from.overheadGrowth && !inPlaceFor(vmi.ns, env).shrink) {
    forecast.to.overheadGrowth = forecast.from.overheadGrowth;
    forecast.warnings.emplace_back("The pod keeps its larger overhead until the VM migrates or restarts.");
  }
  forecast.podAfter =
      resourcesAfter(vmi, baseResources(running, pod, env), recorded, forecast.from, forecast.to, env);
  forecast.hugepagesBefore = hugepagesOf(pod.spec);
  forecast.hugepagesAfter = hugepagesOf(whole || request.memory ? wanted.pod : pod.spec);
  if (forecast.to != forecast.from || (proposal.restart && !frozen)) {
    chooseRoute(forecast, running, proposal);
    // An edit that takes a restart stops KubeVirt, unless it undoes an earlier one.
    if (frozen == proposal.restart.has_value())
      forecast.hazards = hazardsOf(vmi, forecast.from, forecast.to, env);
  } else if (running.record && awaitsGuest(running.record->resize.reason) && vmi.guestCurrent < vmi.guest()) {
    forecast.route = Route::Never;
    forecast.cause = {running.record->resize.reason, running.record->resize.message};
  }
  return forecast;
}

Forecast forStopped(const Proposal& proposal) {
  const api::Workload& workload = proposal.workload;
  const sizing::VmSizing& wanted = proposal.wanted;
  Forecast forecast{.route = Route::Restart,
                    .cause = {Reason::Stopped, "it is not running"},
                    .to = {wanted.guest, wanted.vmi.cpu.sockets, wanted.ledger.total},
                    .podAfter = api::cpuAndMemoryOf(wanted.compute()),
                    .hugepagesAfter = hugepagesOf(wanted.pod)};
  if (const auto is = sizing::sizeVm(*workload.vm(), workload.meta.ref.ns, proposal.env);
      is && !is->refused()) {
    forecast.from = {is->guest, is->vmi.cpu.sockets, is->ledger.total};
    forecast.podBefore = api::cpuAndMemoryOf(is->compute());
    forecast.hugepagesBefore = hugepagesOf(is->pod);
  }
  if (auto refusal = objectToPod(wanted.pod, nullptr, workload.meta.ref.ns, proposal.cluster)) {
    forecast.route = Route::Never;
    forecast.cause = std::move(*refusal);
  }
  return forecast;
}

Obstacle causeOf(const sizing::Refusal& refusal, const sizing::Environment& env) {
  return {Reason::Refused,
          fmt::format("{}; {}", refusal.message, rules::forDistribution(rules::fixOf(refusal), env).text())};
}

bool hasRoomToGrow(const api::Workload& workload, const sizing::Environment& env) {
  const auto sized = sizing::sizeVm(*workload.vm(), workload.meta.ref.ns, env);
  return sized && sized->vmi.memory.maxGuest;
}

/// `restarts` says that the VM gets its size at a start in any case.
Forecast forEdit(const api::Workload& workload, const Observed* running, ResizeRequest request, bool restarts,
                 const cluster::ClusterState& cluster, const sizing::Environment& env) {
  const api::Vm& present = *workload.vm();
  const std::string& name = workload.meta.ref.ns;
  if (request.memory || request.sockets || request.instancetype)
    request.dependent = dependentFields(present, edited(present, request), restarts, name, env);
  followHarvester(present, request, env);
  const api::Vm vm = edited(present, request);
  const auto wanted = sizing::sizeVm(vm, name, env);
  if (!wanted) throw Overflow();
  if (wanted->refused()) return {Route::Never, causeOf(wanted->refusals.front(), env)};

  const Proposal proposal{
      workload, cluster, env, request, vm, *wanted, restartCause(workload, vm, request.dependent, env)};
  Forecast forecast = running ? forRunning(*running, proposal) : forStopped(proposal);
  forecast.edit = request;
  // A guest that starts misaligned gets no room to grow.
  if (auto cause = misalignment(wanted->vmi.memory, wanted->guest);
      cause && request.memory && hasRoomToGrow(workload, env)) {
    forecast.route = Route::Never;
    forecast.cause = std::move(*cause);
  }
  return forecast;
}

}  // namespace

Result<Observed> asIfRunning(const api::Workload& workload, const sizing::Environment& env) {
  const auto sized = sizing::sizeVm(*workload.vm(), workload.meta.ref.ns, env);
  if (!sized) return fail(sized.error());
  if (sized->refused())
    return fail("it cannot start as it is: {}", causeOf(sized->refusals.front(), env).message);
  const api::Resources compute = api::cpuAndMemoryOf(sized->compute());
  Observed observed{.vmi = {.ns = workload.meta.ref.ns,
                            .name = workload.meta.ref.name,
                            .spec = sized->vmi,
                            .running = true,
                            .migratable = !sized->migrationObstacle,
                            .guestAtBoot = workload.vm()->guestAtBoot.value_or(sized->guest),
                            .guestRequested = sized->guest,
                            .socketsPlugged = sized->vmi.cpu.sockets},
                    .pods = {{.spec = sized->pod,
                              .compute = compute,
                              .inForce = compute,
                              .growthAtCreation = sized->ledger.totalGrowth()}}};
  if (!sized->ledger.empty())
    observed.vmi.spec.annotations.set(api::kLedgerAnnotation, toJson(sized->ledger));
  return observed;
}

Result<Forecast> forecastResize(const api::Workload& workload, const Observed* running,
                                std::span<const api::Workload* const> neighbours,
                                const ResizeRequest& request, const sizing::Environment& env) {
  if (auto cause = objectToRequest(*workload.vm(), request)) return Forecast{Route::Never, std::move(*cause)};
  return checked([&] {
    const cluster::ClusterState cluster = clusterAround(workload, running != nullptr, neighbours, env);
    const bool restarts = !running || passesNoEditOn(*running, env);
    Forecast forecast = forEdit(workload, running, request, restarts, cluster, env);
    if (!restarts && forecast.route == Route::Restart) {
      Obstacle cause = std::move(forecast.cause);
      forecast = forEdit(workload, running, request, true, cluster, env);
      if (forecast.route == Route::Restart) forecast.cause = std::move(cause);
    }
    // `check` knows what makes a pod invalid, and how to mend that.
    if (forecast.route != Route::Never || forecast.cause.reason == Reason::InvalidPod)
      checkEditedVm(forecast, workload, neighbours, env);
    if (forecast.route == Route::Never) forecast.hazards.clear();
    if (const DependentFields& more = forecast.edit.dependent;
        forecast.route == Route::Restart && !more.empty())
      forecast.cause.message += ". The edit also changes " + describe(more, workload.vm()->spec);
    return forecast;
  });
}

}  // namespace vmfit::resize
