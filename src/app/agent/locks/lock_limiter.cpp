#include "app/agent/locks/lock_limiter.h"

#include <algorithm>

#include "app/agent/locks/gate.h"

namespace vmfit::agent {
namespace {

bool contains(const std::vector<pid_t>& pids, pid_t pid) {
  return std::ranges::find(pids, pid) != pids.end();
}

/// Those of `pids` whose soft limit is below `wanted`, or cannot be read. The cgroup is listed again once
/// they are held, so a PID that has meanwhile passed to a process outside it is dropped.
std::vector<linux::Process> membersBelow(Bytes wanted, const std::vector<pid_t>& pids,
                                         const linux::Cgroup& cgroup, const linux::Directory& proc) {
  std::vector<linux::Process> found;
  for (const pid_t pid : pids) {
    if (const Result<linux::LockLimit> limit = linux::lockLimitOf(pid); limit && limit->soft >= wanted)
      continue;
    if (std::optional<linux::Process> process = linux::Process::open(proc, pid))
      found.push_back(std::move(*process));
  }
  if (found.empty()) return found;
  const std::vector<pid_t> members = cgroup.processes();
  std::erase_if(found, [&](const linux::Process& process) { return !contains(members, process.pid()); });
  return found;
}

struct Progress {
  bool libvirt = false;
  pid_t hypervisor = 0;
};

Progress progressOf(const std::vector<pid_t>& pids, const linux::Directory& proc) {
  Progress progress;
  for (const pid_t pid : pids) {
    const std::optional<linux::Process> process = linux::Process::open(proc, pid);
    const linux::Process::Role role = process ? process->role() : linux::Process::Role::Other;
    progress.libvirt |= role == linux::Process::Role::Libvirt;
    if (role == linux::Process::Role::Hypervisor) progress.hypervisor = pid;
  }
  return progress;
}

bool openGate(const VmPod& vmPod, const linux::CgroupTree& cgroups, const linux::Directory& proc) {
  const std::optional<linux::Cgroup> gate = cgroups.container(vmPod.podUid, vmPod.closedGateId);
  if (!gate) return false;
  bool opened = false;
  for (const linux::Process& waiting : membersBelow(kGateOpenLimit, gate->processes(), *gate, proc)) {
    opened |= waiting.raiseLockLimit(kGateOpenLimit).value_or(false);
  }
  return opened;
}

}  // namespace

void LockLimiter::raise(const std::vector<pid_t>& pids, Bytes wanted, const linux::Directory& proc,
                        Pass& pass) {
  std::erase_if(refused_, [&](pid_t pid) { return !contains(pids, pid); });
  std::vector<pid_t> candidates = pids;
  std::erase_if(candidates, [&](pid_t pid) { return contains(refused_, pid); });

  for (const linux::Process& process : membersBelow(wanted, candidates, *compute_, proc)) {
    const Result<bool> raised = process.raiseLockLimit(wanted);
    if (!raised) {
      refused_.push_back(process.pid());
      pass.refusal = raised.error();
    } else if (*raised) {
      ++pass.raised;
    }
  }
}

bool LockLimiter::isSettled(Bytes wanted, Clock::time_point now) const {
  return hypervisor_ != 0 && now < listExpires_ &&
         std::ranges::all_of(
             members_,
             [&](pid_t pid) {
               const Result<linux::LockLimit> limit = linux::lockLimitOf(pid);
               return limit && (limit->soft >= wanted || contains(refused_, pid));
             });
}

LockLimiter::Pass LockLimiter::enforce(const VmPod& vmPod, const linux::CgroupTree& cgroups,
                                       const linux::Directory& proc, Clock::time_point now) {
  if (vmPod.computeId != computeId_ || !compute_) {
    computeId_ = vmPod.computeId;
    compute_ = cgroups.container(vmPod.podUid, computeId_);
    hypervisor_ = 0;
  }
  if (now >= refusalsExpire_) {
    refused_.clear();
    refusalsExpire_ = now + kRefusalPause;
  }

  Pass pass;
  const bool gateClosed = !vmPod.closedGateId.empty();
  bool ready = !vmPod.lockNeeded;
  if (vmPod.lockNeeded && compute_ && (gateClosed || !isSettled(*vmPod.lockNeeded, now))) {
    members_ = compute_->processes();
    // libvirt runs a QEMU for a moment to learn what it can do, and a start that failed is tried again.
    if (!contains(members_, hypervisor_)) hypervisor_ = 0;
    // Names first, limits second: libvirt lowers its child's limit before that takes QEMU's name.
    const Progress progress = hypervisor_ != 0 && !gateClosed ? Progress{} : progressOf(members_, proc);
    raise(members_, *vmPod.lockNeeded, proc, pass);
    if (progress.hypervisor != 0) hypervisor_ = progress.hypervisor;
    // A pass that had to raise may have missed a child forked just before. One that finds all well has not.
    ready = progress.libvirt && pass.raised == 0 && refused_.empty();
    listExpires_ = pass.raised == 0 ? now + kListLasts : now;
  }
  if (gateClosed && ready) pass.openedGate = openGate(vmPod, cgroups, proc);

  const bool starting = gateClosed || (vmPod.lockNeeded && hypervisor_ == 0);
  pass.eager = starting && now < eagerUntil_;
  return pass;
}

}  // namespace vmfit::agent
