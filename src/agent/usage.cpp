#include "agent/usage.h"

#include <algorithm>

#include "agent/guest_memory.h"
#include "agent/process.h"
#include "sizing/kubevirt/overhead.h"

namespace vmfit::agent {
namespace {

/// The first member of the cgroup that has a hypervisor's name. A pod can mislead this only about itself.
std::optional<Process> findHypervisor(const Cgroup& cgroup, bool anywhereBelow, const Directory& proc) {
  const auto members = [&] { return anywhereBelow ? cgroup.allProcesses() : cgroup.processes(); };
  for (const pid_t pid : members()) {
    std::optional<Process> process = Process::open(proc, pid);
    if (!process || process->role() != Process::Role::Hypervisor) continue;
    // Listed again now that it is held, in case the PID had passed to another pod's.
    if (const std::vector<pid_t> now = members(); std::ranges::find(now, pid) != now.end()) return process;
  }
  return std::nullopt;
}

std::optional<Bytes> roomUnder(std::optional<Bytes> ceiling, std::optional<Bytes> used, Bytes toCome) {
  if (ceiling == kUnlimited) return kUnlimited;
  if (!ceiling || !used) return std::nullopt;
  return *ceiling - *used - toCome;
}

std::optional<Bytes> besideGuest(std::optional<Bytes> used, const GuestMemory& guest) {
  // The two readings are a moment apart, and the kernel batches its counters.
  return used ? std::optional(std::max(*used - guest.resident, Bytes())) : std::nullopt;
}

std::optional<model::Breakdown> breakdownOf(const GuestMemory& guest, const Cgroup& hypervisors,
                                            std::optional<Bytes> wholePod) {
  const std::optional<Holdings> held = hypervisors.holdings();
  if (!held || !wholePod) return std::nullopt;
  const auto rest = [](Bytes whole, Bytes part) { return std::max(whole - part, Bytes()); };
  return model::Breakdown{.guest = guest.resident,
                          .anonymous = rest(held->anonymous, guest.resident - guest.shared),
                          .tmpfs = rest(held->shared, guest.shared),
                          .pageTables = held->pageTables,
                          .kernel = std::max(held->otherKernel, Bytes()),
                          .helpers = rest(*wholePod, held->total()),
                          .hugepages = guest.huge};
}

void addGuest(Usage& usage, const Ward& ward, const GuestMemory& guest, const Cgroup& pod,
              const std::optional<Cgroup>& compute) {
  usage.guestResident = guest.resident + guest.huge;
  const std::optional<Bytes> used = pod.unreclaimable();
  usage.overhead = besideGuest(used, guest);
  usage.breakdown = breakdownOf(guest, compute ? *compute : pod, used);
  // Hugepages are a resource of their own, and no part of the request for memory.
  if (ward.request) usage.overheadReserved = *ward.request - (guest.huge.isZero() ? ward.guest.now : Bytes());

  const Bytes untouched = guest.huge.isZero() ? std::max(ward.guest.now - guest.resident, Bytes()) : Bytes();
  const Bytes toCome = untouched + sizing::pageTablesFor(untouched);
  usage.roomUnderRequest = roomUnder(ward.request, used, toCome);
  usage.roomUnderLimit = roomUnder(pod.memoryLimit(), used, toCome);
  if (compute && usage.roomUnderLimit) {
    const std::optional<Bytes> limit = compute->memoryLimit();
    const std::optional<Bytes> room =
        limit == kUnlimited ? limit : roomUnder(limit, compute->unreclaimable(), toCome);
    usage.roomUnderLimit = room ? std::optional(std::min(*room, *usage.roomUnderLimit)) : std::nullopt;
  }
}

Usage measureOrThrow(const Ward& ward, const CgroupTree& cgroups, const Directory& proc,
                     std::optional<Walk>* last) {
  const std::optional<Cgroup> pod = cgroups.pod(ward.podUid);
  if (!pod) return {};
  Usage usage{.oomKills = pod->oomKills(), .pressure = pod->pressure()};

  const std::optional<Cgroup> compute = pod->container(ward.computeId);
  if (!compute && !ward.isKata()) return usage;
  const std::optional<Process> hypervisor = findHypervisor(compute ? *compute : *pod, ward.isKata(), proc);
  if (!hypervisor) return usage;

  usage.lockLimit = hypervisor->softLockLimit();
  usage.locked = lockedMemoryOf(*hypervisor);
  if (const auto guest = guestMemoryOf(*hypervisor, ward.guest, last))
    addGuest(usage, ward, *guest, *pod, compute);
  return usage;
}

}  // namespace

Usage measure(const Ward& ward, const CgroupTree& cgroups, const Directory& proc, std::optional<Walk>* last) {
  return checked([&] { return measureOrThrow(ward, cgroups, proc, last); }).value_or(Usage{});
}

std::optional<Bytes> overheadIn(const Cgroup& compute, const GuestSize& guest, const Directory& proc) {
  const auto overhead = checked([&] {
    const std::optional<Process> hypervisor = findHypervisor(compute, false, proc);
    const std::optional<GuestMemory> memory = hypervisor ? guestMemoryOf(*hypervisor, guest) : std::nullopt;
    return memory ? besideGuest(compute.unreclaimable(), *memory) : std::nullopt;
  });
  return overhead.value_or(std::nullopt);
}

}  // namespace vmfit::agent
