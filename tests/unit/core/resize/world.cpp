#include "unit/core/resize/world.h"

#include <algorithm>
#include <array>

#include "core/resize/migration_target.h"
#include "core/sizing/growth.h"
#include "unit/core/resize/oracle.h"
#include "unit/support/cluster.h"

namespace vmfit::test {
namespace {

using api::kMemory;
using Resizing = api::Launcher::Resizing;
using Writer = resize::InstanceWrite::Writer;

constexpr Bytes kBoot = 2_Gi;
constexpr Bytes kMost = 8_Gi;
constexpr std::int64_t kMostSockets = 4;
constexpr std::string_view kTargetRequest = "kubevirt.io/vmi-pod-memory-resource-requests";
constexpr int kStorms = 3;
constexpr int kStormMoves = 300;

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};

api::Context simulatedCluster() {
  static const api::Context kCluster = contextOf(
      {object("KubeVirt", "kubevirt",
              "spec: {workloadUpdateStrategy: {workloadUpdateMethods: [LiveMigrate]}}, "
              "status: {observedKubeVirtVersion: v1.9.0}",
              "namespace: kubevirt"),
       object("OverheadPolicy", "gpu", "spec: {devices: {gpu: vendor/gpu}, memory: {perGuestGiB: 8Mi}}")});
  return kCluster;
}

Bytes limitOf(const api::Resources& resources) {
  const auto limit = resources.limits.get(kMemory);
  return limit ? limit->bytes() : resize::NodeFacts::kNoLimit;
}

bool covers(const api::Resources& has, const api::Resources& needed) {
  return limitOf(has) >= limitOf(needed) && std::ranges::all_of(needed.requests, [&](const auto& request) {
           return has.requests.getOrZero(request.first) >= request.second;
         });
}

}  // namespace

World::World(std::uint64_t seed, Sizing sizing, Kubelet kubelet)
    : random_(seed),
      kubelet_(kubelet),
      context_(simulatedCluster()),
      env_(sizing::makeEnvironment(context_).value()) {
  env_.vmfit = {.agent = true, .inPlace = {true, true, chance(80)}};
  faultiness_ = pick(4);
  hasDriver_ = chance(92);
  guestUsed_ = chance(80) ? 1_Gi : 3_Gi;
  overheadUsed_ = chance(85) ? 150_Mi : 260_Mi;

  api::Instance vmi{
      .ns = "tenant", .name = "vm", .uid = "vmi", .machineUid = "vm", .node = "a", .running = true};
  vmi.spec.architecture = "amd64";
  vmi.spec.cpu = {.sockets = 1, .cores = 2, .threads = 1, .maxSockets = kMostSockets};
  vmi.spec.memory = {.guest = kBoot, .maxGuest = kMost};
  if (chance(85)) vmi.spec.resources = {{{kMemory, kBoot}}, {{kMemory, kBoot}}};
  if (chance(30)) {
    vmi.spec.passthrough = {{.resource = "vendor/gpu"}};
    lockNeeded_ = kMost + 1_Gi;
    lockLimit_ = kBoot + 1_Gi;
    const auto reserved =
        sizing::reserveOverhead(vmi.spec, sizing::policiesFor(vmi.spec, vmi.ns, env_), env_);
    if (chance(85)) vmi.spec.annotations.set(api::kLedgerAnnotation, toJson(reserved.ledger));
    webhookUp_ = chance(85);
  }
  vmi.spec.createdUnixSeconds = 1;
  booted_ = vmi.spec;
  vmi.migratable = !lockNeeded_;
  vmi.guestAtBoot = vmi.guestCurrent = vmi.guestRequested = kBoot;
  vmi.socketsPlugged = 1;
  vmi_.push_back(vmi);
  pods_.push_back(newPod("a"));
  webhookUp_ = true;
  vmi.activePods = {{pods_[0].object.uid, vmi.node}};
  vmi_.clear();
  store(vmi);
  publishPods();
  machine_.push_back({.uid = "vm", .request = nextVersion(), .guest = kBoot});
  domain_ = {"vmi", true, kBoot, kMost, kBoot, kBoot, 2, 2 * kMostSockets};
  if (sizing == Sizing::Autoscaled) beginAutoscaling();
}

void World::tell(const std::string& what) {
  ++changes_;
  story_ += what;
  story_ += '\n';
}

void World::require(bool promise, const char* what) {
  if (!promise && broken_.empty()) broken_ = what;
}

void World::store(api::Instance vmi) {
  vmi.version = nextVersion();
  vmi_.push_back(std::move(vmi));
}

void World::admit(api::Instance vmi, resize::InstanceWrite write) {
  const api::Instance& old = vmi_.back();
  write.controllerAlive = leaseFresh_;
  if (webhookUp_) {
    vmi = resize::steerWrite(old, std::move(vmi), write, env_);
    const api::Instance again = resize::steerWrite(old, vmi, {write.writer, leaseFresh_}, env_);
    require(
        again.hold == vmi.hold && again.guest() == vmi.guest() && again.spec.resources == vmi.spec.resources,
        "a second call of the webhook changes nothing");
    if (vmi.guest() != old.guest()) {
      vmi.spec.annotations.set(api::kLedgerAnnotation,
                               toJson(resize::ledgerAfterWrite(old, vmi, env_).ledger));
    }
  }
  if (!oracle::policyAdmits(old, vmi, env_.vmfit->inPlace.shrink)) {
    require(!webhookUp_, "the admission policy refuses nothing that the webhook has seen");
    const std::optional<api::Record>& record = record_.back();
    const bool refused =
        record && record->resize.reason == api::ResizeReason::GuestUsesMemory && record->resize.isOver();
    situations_.insert(refused ? "no webhook after a refusal" : "no webhook at an edit");
    return;
  }
  const auto facts = [](const api::Instance& each) {
    return std::tuple(each.guest().count(), each.guestRequested.count(), each.spec.cpu.sockets,
                      each.socketsPlugged, static_cast<int>(each.hold), each.memoryChanging, each.cpuChanging,
                      each.migrating, each.node, each.running, each.spec.annotations.entries);
  };
  if (facts(vmi) == facts(old)) return;
  tell(fmt::format("writer {}{}: guest {}/{} sockets {}/{} hold {} conditions {}{}",
                   static_cast<int>(write.writer), webhookUp_ ? "" : " (no webhook)", vmi.guest(),
                   vmi.guestRequested, vmi.spec.cpu.sockets, vmi.socketsPlugged, static_cast<int>(vmi.hold),
                   int{vmi.memoryChanging}, int{vmi.cpuChanging}));
  store(std::move(vmi));
}

void World::publishPods() {
  auto& launchers = launchers_.emplace_back();
  for (const Pod& pod : pods_) launchers.push_back(pod.object);
}

World::Pod World::newPod(const std::string& node) {
  const api::Instance& vmi = vmi_.back();
  const api::Ledger ledger = api::ledgerOf(vmi.spec.annotations).value_or(api::Ledger());
  const api::Resources compute = oracle::renderCompute(vmi.spec, webhookUp_ ? ledger.owedToPod() : Bytes());
  const std::string id = nextVersion();
  return {{.name = id,
           .uid = id,
           .version = id,
           .node = node,
           .annotations = vmi.spec.annotations,
           .spec = {.containers = {{.name = "compute", .resources = compute}}},
           .compute = compute,
           .inForce = compute,
           .growthAtCreation = ledger.totalGrowth(),
           .missedByWebhook = !webhookUp_ && !ledger.owedToPod().isZero()},
          compute,
          compute,
          vmi.guest() + (webhookUp_ ? ledger.growthOf(api::kGuestShare) : Bytes())};
}

void World::owner() {
  if (!stormy_ || edits_ == 0 || !chance(15)) return;
  if (autoscaling_ && !(autoscaling_->ownerEdits && chance(30))) return workload();
  --edits_;
  api::Machine machine = machine_.back();
  if (chance(75)) machine.guest = 1_Gi * (2 + pick(7));
  if (chance(35)) wantedSockets_ = std::min(wantedSockets_ + 1, kMostSockets);
  if (chance(20)) {
    annotated_ = 64_Mi * pick(4);
    mostAnnotated_ = std::max(mostAnnotated_, annotated_);
    machine.vm.spec.annotations.set("overhead.vmfit.io/tool", Quantity(annotated_).str());
  }
  if (const auto& record = record_.back())
    situations_.insert(fmt::format("edit in {}", nameOf(record->resize.phase)));
  tell(fmt::format("owner: {} and {} sockets", *machine.guest, wantedSockets_));
  editMachine(std::move(machine));
}

void World::vmController() {
  api::Instance vmi = vmi_.back();
  if (vmi.migrating || !vmi.running) return;
  if (wantedSockets_ != vmi.spec.cpu.sockets && !vmi.cpuChanging) {
    vmi.spec.cpu.sockets = wantedSockets_;
  } else if (*machine_.back().guest != vmi.guest() && vmi.migratable && !vmi.memoryChanging) {
    if (vmi.guestCurrent != vmi.guest()) situations_.insert("guestCurrent is stale at an edit");
    if (const auto& record = record_.back();
        !leaseFresh_ && record && record->resize.reason == api::ResizeReason::GuestUsesMemory)
      situations_.insert("no controller after a refusal");
    oracle::hotplugMemory(vmi, *machine_.back().guest);
  } else {
    return;
  }
  admit(std::move(vmi), {Writer::VirtController});
}

void World::vmiController() {
  // Its cache may lag, and its patch tests only the conditions.
  const api::Instance& cached = read(vmi_);
  api::Instance vmi = vmi_.back();
  if (cached.memoryChanging != vmi.memoryChanging || cached.cpuChanging != vmi.cpuChanging) return;
  if ((!cached.memoryPending() || vmi.memoryChanging) && (!cached.cpuPending() || vmi.cpuChanging)) return;
  vmi.memoryChanging |= cached.memoryPending();
  vmi.cpuChanging |= cached.cpuPending();
  admit(std::move(vmi), {Writer::VirtController});
}

void World::virtHandler() {
  api::Instance vmi = vmi_.back();
  if (vmi.guestCurrent == domain_.current || (stormy_ && chance(70))) return;
  vmi.guestCurrent = domain_.current;
  tell(fmt::format("virt-handler: guestCurrent {}", vmi.guestCurrent));
  store(std::move(vmi));
}

void World::migration() {
  api::Instance vmi = vmi_.back();
  if (!vmi.migratable || !vmi.running) return;
  if (pods_.size() == 1) {
    const bool forHotplug =
        (vmi.memoryChanging || vmi.cpuChanging) && vmi.hold == api::Hold::None && (!stormy_ || chance(30));
    if (!forHotplug && !fault(1)) return;
    require(!forHotplug || !autoscaling_ || autoscaling_->ownerEdits || autoscaling_->revertedByGit ||
                autoscaling_->settings.mayMigrate,
            "the autoscaler causes no migration");
    if (!webhookUp_ && !oracle::policyAdmitsTarget(vmi)) return;
    pods_.push_back(newPod(vmi.node == "a" ? "b" : "a"));
    publishPods();
    tell("a migration's target pod");
  } else if (!vmi.migrating) {
    vmi.migrating = true;
    if (vmi.memoryChanging)
      vmi.spec.labels.set(kTargetRequest, pods_[1].object.compute.requests.getOrZero(kMemory).str());
    handedOverUnseen_ = !webhookUp_;
    admit(std::move(vmi), {});
  } else if (fault(10)) {
    tell("the migration fails");
    pods_.pop_back();
    publishPods();
    vmi.migrating = false;
    vmi.spec.labels.erase(kTargetRequest);
    admit(std::move(vmi), {});
  } else {
    finishMigration();
  }
}

void World::finishMigration() {
  api::Instance vmi = vmi_.back();
  pods_.erase(pods_.begin());
  publishPods();
  const api::Launcher& pod = pods_[0].object;
  const Bytes room = pods_[0].renderedFor;
  stockPodOutdated_ =
      room > vmi.guest() ? !env_.vmfit->inPlace.shrink : room < vmi.guest() && room > vmi.guestRequested;
  loweringFailed_ = false;
  // virt-handler compares the pod with the VMI's own request, so without one it plugs any size.
  const std::string* request = vmi.spec.labels.find(kTargetRequest);
  const bool plugs = std::exchange(vmi.memoryChanging, false) && request &&
                     Quantity::parse(*request).value() >= vmi.spec.resources.requests.getOrZero(kMemory);
  vmi.spec.labels.erase(kTargetRequest);
  require(!plugs || handedOverUnseen_ || vmi.guest() >= vmi.guestRequested || !env_.vmfit->inPlace.shrink,
          "where vmfit checks shrinks, KubeVirt makes none");
  if (plugs) domain_.requested = vmi.guestRequested = vmi.guest();
  if (vmi.guest() > vmi.guestRequested && room < vmi.guest()) situations_.insert("a target is too small");
  overfilledUnseen_ = plugs && room < vmi.guest() && handedOverUnseen_;
  if (std::exchange(vmi.cpuChanging, false)) {
    vmi.socketsPlugged = vmi.spec.cpu.sockets;
    domain_.vcpus = vmi.spec.cpu.vcpus();
  }
  vmi.migrating = false;
  vmi.node = pod.node;
  vmi.activePods = {{pod.uid, pod.node}};
  tell("the migration ends");
  admit(std::move(vmi), {});
}

void World::kubelet() {
  Pod& pod = pods_[0];
  api::Launcher& object = pod.object;
  if (object.resizing == Resizing::Done || object.resizing == Resizing::Infeasible) return;
  const bool isAllocated = object.resizing == Resizing::Allocated;
  if (!isAllocated && !covers(pod.cgroup, object.compute) && nodeAnswer_ != Resizing::Done) {
    if (std::exchange(object.resizing, nodeAnswer_) == nodeAnswer_) return;
    // As `readLauncher` counts what the node has reserved.
    if (kubelet_ == Kubelet::ReportsAllocation && covers(pod.allocated, *object.inForce))
      object.inForce = pod.allocated;
  } else if (!isAllocated && kubelet_ == Kubelet::ReportsAllocation) {
    pod.allocated = object.compute;
    object.resizing = Resizing::Allocated;
  } else if (isAllocated && stormy_ && chance(80)) {
    return;
  } else if (pod.cgroup != object.compute) {
    pod.allocated = pod.cgroup = object.compute;
    return tell(fmt::format("kubelet: limit {}", limitOf(pod.cgroup)));
  } else {
    object.inForce = pod.cgroup;
    object.resizing = Resizing::Done;
  }
  object.version = nextVersion();
  publishPods();
  tell(fmt::format("kubelet: status {}", static_cast<int>(object.resizing)));
}

void World::guest() {
  const Bytes goal =
      hasDriver_ ? std::max(domain_.requested, std::min(guestUsed_, domain_.current)) : domain_.current;
  if (goal == domain_.current) return;
  domain_.current = std::clamp(goal, domain_.current - 2_Gi, domain_.current + 2_Gi);
  tell(fmt::format("guest: {}", domain_.current));
}

void World::agentCalls() {
  const resize::HotplugStep call = *std::exchange(agentsCall_, std::nullopt);
  // libvirt takes no such call on a domain that is migrating or has left.
  if (agentsPod_ != pods_[0].object.uid || vmi_.back().migrating) return;
  if (const auto* memory = std::get_if<resize::SetMemory>(&call)) {
    require(memory->guest >= std::min(guestUsed_, hadAtAgentsLook_),
            "the guest is never asked for memory that it uses");
    // KubeVirt's own shrink may have asked for less already.
    require(env_.vmfit->inPlace.shrink || memory->guest >= std::min(hadAtAgentsLook_, domain_.requested),
            "memory is taken away only where that is switched on");
    if (pods_[0].object.resizing == Resizing::Allocated)
      situations_.insert("a growth before the kubelet's report");
    domain_.requested = memory->guest;
    tell(fmt::format("agent: asks for {}", memory->guest));
  } else {
    const auto& cpus = std::get<resize::SetCpus>(call);
    require(cpus.sockets * cpus.cores * cpus.threads > domain_.vcpus, "no vCPU is unplugged");
    domain_.vcpus = cpus.sockets * cpus.cores * cpus.threads;
    tell(fmt::format("agent: {} vCPUs", domain_.vcpus));
  }
}

void World::agent() {
  if (!agentUp_ || fault(4)) {
    agentsRecord_.reset();
    agentsCall_.reset();
    return;
  }
  if (agentsCall_) return agentCalls();
  const auto record = std::exchange(agentsRecord_, std::nullopt);
  if (!record) {
    agentsRecord_ = read(record_);
    return;
  }
  if (!record->order || record->pod.uid != pods_[0].object.uid) return;
  if (record->answer() && record->answer()->state >= api::OrderResult::State::Done) return;
  if (lockNeeded_ && !fault(10)) lockLimit_ = *lockNeeded_;
  const resize::HotplugStep step =
      resize::nextHotplugStep(*record, {domain_, limitOf(pods_[0].cgroup), lockNeeded_, lockLimit_,
                                        std::min(guestUsed_, domain_.current), overheadUsed_});
  api::Record stored = *record_.back();
  if (const auto* result = std::get_if<api::OrderResult>(&step)) {
    if (stored.version != record->version || stored.result == *result) return;
    stored.result = *result;
    stored.version = nextVersion();
    record_.emplace_back(std::move(stored));
    tell(fmt::format("agent: state {} {}", static_cast<int>(result->state), result->reason.name()));
  } else if (stored.order == record->order) {
    agentsCall_ = step;
    hadAtAgentsLook_ = domain_.current;
    agentsPod_ = record->pod.uid;
  }
}

bool World::resizePod(const resize::ResizePod& step) {
  const auto pod = std::ranges::find(pods_, step.name, [](const Pod& each) { return each.object.name; });
  if (pod == pods_.end() || pod->object.version != observed_.pods[0].version) return false;
  if (fault(3)) {
    observed_.podRefusal = "exceeded quota";
    loweringFailed_ |= !covers(step.compute, pod->object.compute);
    return true;
  }
  api::Launcher& object = pod->object;
  object.compute = step.compute;
  object.spec.containers[0].resources = step.compute;
  object.resizing = Resizing::Underway;
  object.version = nextVersion();
  observed_.pods[0] = object;
  launchers_.clear();
  publishPods();
  tell(fmt::format("controller: pod limit {}", limitOf(step.compute)));
  return true;
}

bool World::controllerWrites(const resize::ResizeStep& step) {
  const auto annotate = [&](const auto& change, std::optional<resize::Commit> commit) {
    api::Instance vmi = vmi_.back();
    if (vmi.version != observed_.vmi.version) return false;
    change(vmi);
    admit(std::move(vmi), {.writer = Writer::VmfitController, .commit = commit});
    vmi_.erase(vmi_.begin(), vmi_.end() - 1);
    return std::exchange(observed_.vmi, vmi_.back()).version != vmi_.back().version;
  };
  const auto writeRecord = [&](const resize::WriteRecord& write) {
    const std::optional<api::Record>& stored = record_.back();
    if (write.record.version != (stored ? stored->version : "")) return false;
    observed_.record = write.record;
    observed_.record->version = nextVersion();
    record_ = {observed_.record};
    if (!write.record.resize.isOver()) observed_.podRefusal.reset();
    tell(fmt::format("controller: {} {}", nameOf(write.record.resize.phase),
                     resize::describeProgress(write.record.resize)));
    return true;
  };
  return std::visit(
      Overloaded{[&](const resize::Wait& wait) { return !wait.busy && autoscaling_ && autoscalerWrites(); },
                 writeRecord, [&](const resize::ResizePod& write) { return resizePod(write); },
                 [&](const resize::WriteLedger& write) {
                   return annotate([&](api::Instance& vmi) { vmi.spec.annotations = write.annotations; },
                                   std::nullopt);
                 },
                 [&](const resize::Commit& commit) { return annotate([](api::Instance&) {}, commit); },
                 [&](const resize::ReleaseHold&) {
                   return annotate([](api::Instance& vmi) { vmi.hold = api::Hold::None; }, std::nullopt);
                 }},
      step);
}

void World::controller() {
  // A crash, an answer that is lost, or a conflict: each starts the pass again.
  if (!leaseFresh_ || fault(4)) {
    reads_ = 0;
    return;
  }
  switch (reads_++) {
    case 0: observed_ = {.vmi = read(vmi_)}; return;
    case 1: observed_.record = read(record_); return;
    case 2:
      observed_.pods = read(launchers_);
      observed_.machine = read(machine_);
      if (autoscaling_) autoscaling_->observed = read(autoscaling_->record);
      return;
    default:
      observed_.now = now_;
      if (!controllerWrites(resize::nextResizeStep(observed_, {}, env_).value())) reads_ = 0;
  }
}

void World::move() {
  static constexpr std::array kActors{&World::owner,      &World::vmController, &World::vmiController,
                                      &World::migration,  &World::kubelet,      &World::guest,
                                      &World::agent,      &World::agent,        &World::controller,
                                      &World::controller, &World::controller,   &World::virtHandler};
  (this->*kActors.at(static_cast<std::size_t>(pick(kActors.size()))))();
  if (autoscaling_ && chance(25)) chance(80) ? agentReads() : gitOps();
  checkLimits();
  if (!stormy_ || !chance(4)) return;
  webhookUp_ = !fault(5);
  leaseFresh_ = !fault(4);
  agentUp_ = !fault(5);
  nodeAnswer_ = !fault(8) ? Resizing::Done : chance(50) ? Resizing::Deferred : Resizing::Infeasible;
  if (fault(8)) {
    now_ += std::chrono::seconds(pick(150));
    loweringFailed_ |= record_.back() && record_.back()->resize.phase == api::Resize::Phase::ShrinkingPod;
  }
  if (fault(1) && chance(30)) {
    api::Instance vmi = vmi_.back();
    vmi.running = false;
    admit(std::move(vmi), {});
  }
}

void World::checkLimits() {
  const Bytes guest = std::max(domain_.current, domain_.requested);
  require(overfilledUnseen_ || guest + overheadUsed_ <= limitOf(pods_[0].cgroup),
          "the guest never exceeds its cgroup");
  require(overfilledUnseen_ || guest <= pods_[0].allocated.requests.getOrZero(kMemory).bytes(),
          "the guest never exceeds what its node has reserved");
  require(!lockNeeded_ || guest == kBoot || lockLimit_ >= *lockNeeded_,
          "the guest never exceeds its lock limit");
}

void World::checkTheEnd() {
  const api::Instance& vmi = vmi_.back();
  const std::optional<api::Record>& record = record_.back();
  require(vmi.hold == api::Hold::None, "nothing stays held");
  require(!record || (record->resize.isOver() && !record->order), "every attempt ends");
  if (!vmi.running) return;
  const bool explained =
      record && record->resize.phase != api::Resize::Phase::Resized && !record->resize.reason.empty();
  const bool resized = domain_.requested == machine_.back().guest && domain_.vcpus == 2 * wantedSockets_ &&
                       vmi.guest() == domain_.requested && !vmi.pending() && !vmi.memoryChanging &&
                       !vmi.cpuChanging;
  require(resized || explained, "every run ends resized, or with the reason why not");
  const bool isKeptBack = vmi.spec.annotations.contains(api::kInPlaceOnlyAnnotation);
  require(!vmi.migratable || (!vmi.pending() && (domain_.vcpus == 2 * wantedSockets_ || isKeptBack)),
          "what is handed over, KubeVirt finishes");
  if (!explained) checkThePod();
}

void World::checkThePod() {
  const auto needed = [&](Bytes annotated) {
    return oracle::computeNeeded(booted_, *machine_.back().guest, wantedSockets_, annotated);
  };
  const api::Resources& has = pods_[0].cgroup;
  require(covers(has, needed(annotated_)), "the pod has what the final size needs");
  // Overhead is given back only where shrinking is on.
  api::Resources most = needed(env_.vmfit->inPlace.shrink ? annotated_ : mostAnnotated_);
  // A pod's CPU never comes down.
  if (autoscaling_ && autoscaling_->withdrewSocket) {
    for (const auto side : {&api::Resources::requests, &api::Resources::limits}) {
      if (const auto cpu = (has.*side).get(api::kCpu)) (most.*side).set(api::kCpu, *cpu);
    }
  }
  const bool tooTight = *machine_.back().guest + overheadUsed_ + 32_Mi > limitOf(most);
  require(covers(most, has) || loweringFailed_ || tooTight || stockPodOutdated_,
          "the pod has no more than the final size needs");
}

void World::settle() {
  stormy_ = false;
  webhookUp_ = leaseFresh_ = agentUp_ = true;
  nodeAnswer_ = Resizing::Done;
  // Time passes only when nobody has anything to do, and it is over when that brings nothing either.
  for (int rounds = 0, idle = 0; idle < 2 && broken_.empty(); ++rounds) {
    const std::int64_t before = changes_;
    for (int turn = 0; turn < 8; ++turn) {
      for (const auto actor : {&World::vmController, &World::vmiController, &World::kubelet, &World::guest,
                               &World::agent, &World::controller, &World::migration, &World::virtHandler}) {
        (this->*actor)();
        checkLimits();
      }
      if (autoscaling_) agentReads();
    }
    idle = changes_ == before ? idle + 1 : 0;
    if (idle > 0) now_ += std::chrono::minutes(5);
    require(rounds < 100, "it comes to rest");
  }
}

std::string World::run() {
  for (int storm = 0; storm < kStorms && broken_.empty(); ++storm) {
    stormy_ = true;
    edits_ = 1 + pick(4);
    for (int moves = 0; moves < kStormMoves && broken_.empty(); ++moves) move();
    settle();
    checkTheEnd();
    if (autoscaling_) letPeakDecay();
  }
  return broken_;
}

std::string World::outcome() const {
  const std::optional<api::Record>& record = record_.back();
  if (!vmi_.back().running) return "Deleted";
  if (!record) return "Untouched";
  return std::string(nameOf(record->resize.phase)) + (record->resize.reason.empty() ? "" : " ") +
         record->resize.reason.name();
}

}  // namespace vmfit::test
