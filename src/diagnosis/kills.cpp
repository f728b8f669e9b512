#include <algorithm>
#include <array>

#include "checks/memory_rules.h"
#include "diagnosis/causes.h"
#include "sizing/kubernetes/pod_totals.h"
#include "sizing/kubevirt/helpers.h"
#include "sizing/kubevirt/overhead.h"

namespace vmfit::diagnosis {
namespace {

using checks::Phase;
using checks::Rule;
using model::Breakdown;
using model::Kill;
using model::kMemory;

/// What a fix leaves to spare, and the unit that it is rounded to.
constexpr Bytes kSpare = 64_Mi;
/// What it adds where nothing was measured.
constexpr Bytes kBlindStep = 256_Mi;
/// Use beside the guest wanders by about this much.
constexpr Bytes kWander = 16_Mi;

struct Part {
  std::string_view id;
  Bytes Breakdown::* size;
  std::string_view name;
  std::string_view whereToLook;
};

/// Page tables are left out: they grow with the guest, and stop with it.
constexpr std::array kGrowingParts{
    Part{"anonymous", &Breakdown::anonymous, "the heaps of QEMU, libvirt and the launcher",
         "see which process of the container compute grows, and upgrade it"},
    Part{"tmpfs", &Breakdown::tmpfs, "files in tmpfs", "see what fills /dev/shm or a memory-backed volume"},
    Part{"kernel", &Breakdown::kernel, "kernel memory",
         "see memory.stat of the pod's cgroup for slab and sockets"},
    Part{"helpers", &Breakdown::helpers, "helper containers", "see which helper container grows"}};

Bytes inMebibytes(Bytes bytes) { return (bytes + 512_Ki).roundedDown(1_Mi); }

std::optional<Bytes> limitHit(const Kill& kill) {
  return kill.limit == Kill::Limit::Pod || !kill.containerLimit ? kill.podLimit : kill.containerLimit;
}

bool isNodes(const Kill& kill) {
  // A container that is known, and has no limit, can have run into none.
  return kill.limit == Kill::Limit::Node ||
         (kill.limit == Kill::Limit::Unknown && !kill.container.empty() && !limitHit(kill));
}

std::string describeKill(const Kill& kill, std::string_view victim) {
  const std::string place = kill.node.empty() ? "" : " on " + kill.node;
  const std::string killed = fmt::format("{} of the pod {} was OOM-killed{}", victim, kill.pod, place);
  if (isNodes(kill)) {
    return fmt::format("{} because the node itself ran out of memory; {}", killed,
                       limitHit(kill) ? "it had reached no limit of its own" : "it had no memory limit");
  }
  const std::optional<Bytes> limit = limitHit(kill);
  if (!limit) return killed + " at a memory limit";
  if (kill.limit == Kill::Limit::Unknown) {
    return fmt::format("{}, at its limit of {} unless the node itself ran out", killed, *limit);
  }
  return fmt::format("{} at {} limit of {}", killed,
                     kill.limit == Kill::Limit::Pod ? "the whole pod's" : "its", *limit);
}

/// How to leave `wanted` beside the guest, where there was `had` at the kill.
std::string widen(const Dossier& dossier, Bytes had, Bytes wanted) {
  Bytes missing = (wanted - had).roundedUp(kSpare);
  if (!dossier.sized) return fmt::format("give the pod {} more beside the guest", missing);

  const sizing::VmSizing& sized = *dossier.sized;
  const std::optional<Quantity> limit = sized.compute().limits.get(kMemory);
  if (!limit) {
    return fmt::format(
        "nothing that was read gives the VM a memory limit now. If a quota or a LimitRange still does, "
        "give the pod {} more beside the guest",
        missing);
  }
  const Bytes now = limit->bytes() - (sized.vmi.memory.pageSize ? Bytes() : sized.guest);
  if (now >= wanted) {
    return fmt::format("as it is written now the VM gets {} beside the guest, which is enough",
                       inMebibytes(now));
  }
  if (now > had) missing = (wanted - now).roundedUp(kSpare);
  const checks::QuotaBook noQuotas;
  return checks::moreRoomFix({*dossier.workload, *dossier.env, noQuotas, &sized}, missing, missing);
}

std::string rateOf(Bytes growth, std::chrono::seconds span) {
  using namespace std::chrono_literals;
  constexpr auto kPeriods = std::to_array<std::pair<std::chrono::seconds, std::string_view>>(
      {{1min, "a minute"}, {1h, "an hour"}, {24h, "a day"}});
  for (const auto& [period, words] : kPeriods) {
    const Bytes rate = growth / span.count() * period.count();
    if (rate >= 1_Mi) return fmt::format("{} {}", inMebibytes(rate), words);
  }
  return "less than 1Mi a day";
}

/// Whether one part beside the guest rose by enough to matter between the two samples.
bool blameGrowth(Cause& cause, const Dossier& dossier, Bytes room) {
  const Kill& kill = *cause.kill;
  if (!kill.earlierSample || kill.earlierSample->age <= kill.lastSample->age) return false;
  const auto growthOf = [&](const Part& part) {
    const bool counts = part.id != "helpers" || kill.limit == Kill::Limit::Pod;
    return counts ? kill.lastSample->use.*part.size - kill.earlierSample->use.*part.size : Bytes();
  };
  const Part& part = *std::ranges::max_element(kGrowingParts, {}, growthOf);
  const Bytes growth = growthOf(part);
  if (growth < std::max(kWander, room / 8)) return false;

  const std::chrono::seconds span = kill.earlierSample->age - kill.lastSample->age;
  cause.filledBy = part.id;
  cause.filling = fmt::format("{}, which grew by {} in {}", part.name, inMebibytes(growth), roughly(span));
  cause.moreMemory = Help::Delays;
  cause.moreMemoryBecause =
      fmt::format("at {} this looks like a leak, which fills any limit", rateOf(growth, span));
  const Bytes used = kill.lastSample->use.besideGuest();
  cause.fix = fmt::format("{}. Meanwhile, {}", part.whereToLook,
                          widen(dossier, room, std::max(room, used) + std::max(growth, kSpare)));
  return true;
}

void blameFromSample(Cause& cause, const Dossier& dossier, Bytes guest, Bytes room) {
  if (blameGrowth(cause, dossier, room)) return;
  const Kill& kill = *cause.kill;
  const Breakdown& use = kill.lastSample->use;
  const Bytes needed = use.besideGuest() + (kill.limit == Kill::Limit::Pod ? use.helpers : Bytes()) +
                       sizing::pageTablesFor(std::max(guest - use.guest, Bytes()));
  if (needed + kWander > room) {
    cause.filledBy = "guest";
    cause.filling =
        fmt::format("the guest, as it touched its RAM: the limit leaves {} beside it, and the rest needs {}",
                    inMebibytes(room), inMebibytes(needed));
    cause.moreMemory = Help::Yes;
    cause.moreMemoryBecause = "beside the guest; a larger guest would only fill a larger limit";
    cause.fix = widen(dossier, room, needed + kSpare);
    return;
  }
  cause.filledBy = "burst";
  cause.filling = fmt::format(
      "something beside the guest that took {} or more in the last {}, such as buffers under heavy disk load "
      "or "
      "a migration; until then all fitted",
      inMebibytes(room - needed), roughly(kill.lastSample->age + std::chrono::seconds(1)));
  cause.moreMemoryBecause = "only if the burst has a bound, and its size was not seen";
  cause.fix = widen(dossier, room, room + kBlindStep);
}

void blameUnmeasured(Cause& cause, const Dossier& dossier, std::optional<Bytes> room) {
  if (const checks::Finding* thin = dossier.finding(Rule::OverheadTooLow, {Phase::Start})) {
    cause.filledBy = "guest";
    cause.filling = "probably the guest: " + thin->message;
    cause.moreMemory = Help::Yes;
    cause.moreMemoryBecause = "beside the guest";
    cause.fix = thin->fix;
    return;
  }
  cause.filling = "not known: the node agent had not measured this pod";
  cause.moreMemoryBecause = "it would for a steady need, and not for a leak";
  const Bytes had = room.value_or(Bytes());
  cause.fix = room ? widen(dossier, had, had + kBlindStep) : "give the pod more memory beside the guest";
  if (!dossier.killRecord) cause.fix += "; and enable vmfit's node agent, which records what fills a pod";
}

void explainHypervisorKill(Cause& cause, const Dossier& dossier) {
  Kill& kill = *cause.kill;
  if (!kill.guest && dossier.sized) kill.guest = dossier.sized->guest;
  const bool onHugepages = kill.lastSample ? !kill.lastSample->use.hugepages.isZero()
                                           : dossier.sized && dossier.sized->vmi.memory.pageSize;
  const std::optional<Bytes> limit = limitHit(kill);
  if (!limit || !kill.guest) {
    blameUnmeasured(cause, dossier, std::nullopt);
    return;
  }
  const Bytes guest = onHugepages ? Bytes() : *kill.guest;
  const Bytes room = *limit - guest;
  if (room < Bytes()) {
    cause.filledBy = "guest";
    cause.filling = fmt::format("the guest, whose {} are more than the limit", guest);
    cause.moreMemory = Help::Yes;
    cause.moreMemoryBecause = "the limit has to hold the whole guest and its overhead";
    const Bytes beside = kill.lastSample ? kill.lastSample->use.besideGuest() : kBlindStep;
    cause.fix = widen(dossier, room, beside + sizing::pageTablesFor(guest) + kSpare);
  } else if (kill.lastSample) {
    blameFromSample(cause, dossier, guest, room);
  } else {
    blameUnmeasured(cause, dossier, room);
  }
}

std::optional<Bytes> requestOf(const Kill& kill, const Dossier& dossier) {
  const Trace* pod = dossier.podNamed(kill.pod);
  if (pod == nullptr && !dossier.sized) return std::nullopt;
  return sizing::podTotals(pod ? pod->spec : dossier.sized->pod).requests.getOrZero(kMemory).bytes();
}

void explainNodeKill(Cause& cause, const Dossier& dossier) {
  const Kill& kill = *cause.kill;
  const std::optional<Bytes> request = requestOf(kill, dossier);
  const auto& sample = kill.lastSample;
  const Bytes used = sample ? sample->use.guest + sample->use.besideGuest() + sample->use.helpers : Bytes();
  if (request && used > *request) {
    cause.filling = fmt::format("this pod among others: it used {} and had requested {}", inMebibytes(used),
                                inMebibytes(*request));
    cause.moreMemory = Help::Yes;
    cause.moreMemoryBecause =
        "as a request, which makes the scheduler keep it free; a higher limit would not";
    cause.fix = fmt::format("raise the memory request by {}, and do not overcommit this guest",
                            (used - *request).roundedUp(kSpare));
    return;
  }
  if (request && !sample && dossier.sized && !dossier.sized->vmi.memory.pageSize &&
      *request < dossier.sized->guest) {
    cause.filling = fmt::format("perhaps this pod among others: it had requested {} for a guest of {}",
                                inMebibytes(*request), dossier.sized->guest);
    cause.moreMemoryBecause = "as a request, if the guest had outgrown it; a higher limit would not";
    cause.fix = "request the whole guest and its overhead, or overcommit fewer guests on that node";
    return;
  }
  if (request && sample) cause.filling = "other pods or the system: this pod kept within its request";
  cause.moreMemory = Help::No;
  cause.moreMemoryBecause = "it was the node that lacked it";
  cause.fix =
      "look for pods on that node that use more than they request, and raise the kubelet's systemReserved "
      "and evictionHard so that it evicts before the kernel kills";
}

void explainHelperKill(Cause& cause) {
  const Kill& kill = *cause.kill;
  cause.filledBy = "helpers";
  cause.filling = "that container alone: the guest and QEMU are not charged to it";
  cause.moreMemory = Help::Yes;
  cause.moreMemoryBecause = "for that container; the VM's own memory and overhead make no difference to it";
  const std::string_view type = sizing::supportTypeOf(kill.container);
  if (type.empty() || !kill.containerLimit) {
    cause.fix = fmt::format("raise the memory limit of the container {}, where it is added to the pod",
                            kill.container);
    return;
  }
  cause.fix = fmt::format(
      "add {{type: {}, resources: {{requests: {{memory: {}}}, limits: {{memory: {}}}}}}} to "
      "spec.configuration.supportContainerResources of the KubeVirt object, and restart or migrate the VM",
      type, *kill.containerLimit, *kill.containerLimit * 2);
}

void explainSandboxKill(Cause& cause, const Dossier& dossier) {
  const Kill& kill = *cause.kill;
  const bool guestTooLarge = kill.guest && kill.podLimit && *kill.guest + kSpare > *kill.podLimit;
  const checks::Finding* finding = dossier.finding(Rule::KataGuestExceedsCgroup, {Phase::Start});
  if (finding != nullptr || guestTooLarge) {
    cause.filledBy = "guest";
    cause.filling =
        finding ? finding->message
                : fmt::format("the guest, which has {} in a cgroup of {}", *kill.guest, *kill.podLimit);
  }
  cause.moreMemory = Help::Yes;
  cause.moreMemoryBecause = "as pod overhead; a container's limit grows the guest as much as the cgroup";
  cause.fix = finding ? finding->fix
                      : "raise overhead.podFixed.memory of the RuntimeClass, or lower Kata's default_memory";
}

void explainKillInGuest(Cause& cause, std::string_view victim) {
  const Kill& kill = *cause.kill;
  cause.message =
      fmt::format("{} was OOM-killed{}", victim,
                  kill.containerLimit ? fmt::format(" at its limit of {}", *kill.containerLimit) : "");
  cause.filling = "the container's own processes, inside the guest";
  cause.moreMemory = Help::Yes;
  cause.moreMemoryBecause = "unless the workload leaks";
  cause.fix = kill.containerLimit
                  ? "raise the memory limit of the container " + kill.container
                  : fmt::format("give the container {} a memory limit, by which Kata sizes the guest",
                                kill.container);
}

void explainKataKill(Cause& cause, std::string_view victim, const Dossier& dossier) {
  Kill& kill = *cause.kill;
  // The host counts no kill that happens inside the guest.
  if (kill.limit == Kill::Limit::Unknown) {
    explainKillInGuest(cause, victim);
    return;
  }
  if (kill.limit == Kill::Limit::Container) kill.limit = Kill::Limit::Pod;
  cause.message = describeKill(kill, "the sandbox");
  if (isNodes(kill)) {
    explainNodeKill(cause, dossier);
  } else {
    explainSandboxKill(cause, dossier);
  }
}

/// Of a pod without a VM in it, such as CDI's importer.
void explainPlainKill(Cause& cause) {
  const Kill& kill = *cause.kill;
  cause.filling = "the pod's own processes: it is neither a VM's launcher nor a Kata pod";
  cause.moreMemory = Help::Yes;
  cause.moreMemoryBecause = "unless the workload leaks";
  cause.fix =
      "raise the memory limit of " + (kill.containerLimit ? "the container " + kill.container : "the pod");
}

Cause explainKill(const Kill& kill, const Dossier& dossier) {
  Cause cause{.id = "oom-killed", .trouble = Trouble::Death, .time = kill.time, .kill = kill};
  const std::string container = kill.container.empty() ? "a process" : "the container " + kill.container;
  if (dossier.mayBeKata()) {
    explainKataKill(cause, container, dossier);
    return cause;
  }

  cause.message = describeKill(kill, container);
  const bool helper =
      !dossier.isPod() && !kill.container.empty() && kill.container != sizing::kComputeContainer;
  if (helper) cause.trouble = Trouble::HelperDeath;
  if (isNodes(kill)) {
    explainNodeKill(cause, dossier);
  } else if (dossier.isPod()) {
    explainPlainKill(cause);
  } else if (helper && kill.limit != Kill::Limit::Pod) {
    explainHelperKill(cause);
  } else {
    explainHypervisorKill(cause, dossier);
  }
  return cause;
}

Kill killOf(const Trace& pod, const Ending& ending) {
  Kill kill{.time = ending.time.value_or(Timestamp()),
            .node = pod.node,
            .pod = pod.ref.name,
            .podUid = pod.uid,
            .container = ending.container};
  const model::Container* container = pod.spec.find(ending.container);
  if (const auto limit = container ? container->resources.limits.get(kMemory) : std::nullopt) {
    kill.containerLimit = limit->bytes();
  } else if (const auto podLimit = pod.spec.podLevel.limits.get(kMemory)) {
    kill.podLimit = podLimit->bytes();
  }
  return kill;
}

}  // namespace

std::vector<Cause> explainKills(const Dossier& dossier) {
  std::vector<Cause> causes;
  const model::KillRecord* record = dossier.killRecord;
  if (record != nullptr) {
    Cause& cause = causes.emplace_back(explainKill(record->last, dossier));
    cause.count = record->count;
    cause.source = "KillRecord " + record->name();
  }
  for (const Trace* pod : dossier.pods) {
    for (const Ending& ending : pod->endings) {
      if (ending.reason != "OOMKilled") continue;
      const Kill kill = killOf(*pod, ending);
      const auto known = std::ranges::find_if(causes, [&](const Cause& cause) {
        return cause.kill->container == kill.container ||
               (cause.kill->container.empty() && cause.kill->pod == kill.pod);
      });
      // The agent saw the kill itself, a little before the kubelet saw the container end.
      const bool recorded = record != nullptr && known == causes.begin() && record->last.pod == kill.pod;
      if (recorded || (known != causes.end() && known->kill->time > kill.time)) continue;
      Cause cause = explainKill(kill, dossier);
      cause.time = ending.time;
      cause.source = "status of Pod " + kill.pod;
      if (known != causes.end()) {
        cause.count += known->count;
        causes.erase(known);
        if (record != nullptr && record->last.container == kill.container) record = nullptr;
      }
      causes.push_back(std::move(cause));
    }
  }
  return causes;
}

}  // namespace vmfit::diagnosis
