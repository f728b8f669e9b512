#include "app/agent/resize/guest_resizer.h"

#include <algorithm>
#include <set>

#include "app/agent/locks/lock_limiter.h"
#include "app/agent/measure/usage.h"
#include "core/resize/shrink_refusals.h"
#include "io/launcher/call.h"
#include "io/linux/kernel_text.h"

namespace vmfit::agent {
namespace {

using api::OrderResult;

/// Raises the container's processes, and reads back the lowest of their limits.
std::optional<Bytes> raisedLockLimit(const VmPod& vmPod, const linux::CgroupTree& cgroups,
                                     const linux::Cgroup& compute, const linux::Directory& proc) {
  const Clock::time_point now = Clock::now();
  LockLimiter(now).enforce(vmPod, cgroups, proc, now);
  std::optional<Bytes> lowest;
  for (const pid_t pid : compute.processes()) {
    const std::optional<linux::Process> process = linux::Process::open(proc, pid);
    const std::optional<Bytes> limit = process ? process->softLockLimit() : std::nullopt;
    if (limit) lowest = std::min(lowest.value_or(*limit), *limit);
  }
  return lowest;
}

std::optional<Bytes> tighterLimitOf(const linux::Cgroup& pod, const linux::Cgroup& compute) {
  const std::optional<Bytes> ofPod = pod.memoryLimitOnAnyVersion();
  const std::optional<Bytes> ofCompute = compute.memoryLimitOnAnyVersion();
  return ofPod && ofCompute ? std::optional(std::min(*ofPod, *ofCompute)) : std::nullopt;
}

GuestSize guestSizeOf(const resize::Domain& domain) {
  return {domain.boot, domain.current, domain.maxGuest.value_or(domain.boot)};
}

OrderResult unreachable(const api::Order& order, std::string why) {
  return {order.serial, OrderResult::State::Blocked, api::ResizeReason::LauncherUnreachable, std::move(why)};
}

OrderResult refusedBy(const resize::Domain& domain, const api::Order& order, std::string why) {
  return {order.serial,
          OrderResult::State::Refused,
          api::ResizeReason::LauncherRefused,
          std::move(why),
          domain.current,
          domain.vcpus};
}

}  // namespace

Result<resize::NodeFacts> GuestResizer::gather(const api::Order& order, const VmPod& vmPod,
                                               const linux::Cgroup& pod, const linux::Cgroup& compute) {
  const Result<launcher::LauncherReply> reply =
      launcher::callLauncher(compute, proc_, launcher::LauncherRequest::domain(), stop_);
  if (!reply) return fail(reply.error());
  if (reply->refusal) return fail("the launcher cannot describe its domain: {}", *reply->refusal);
  const Result<resize::Domain> domain = launcher::readDomain(reply->json);
  if (!domain) return fail(domain.error());

  resize::NodeFacts facts{
      .domain = *domain, .memoryLimit = tighterLimitOf(pod, compute), .lockNeeded = vmPod.lockNeeded};
  const Bytes wanted = order.guest.value_or(domain->requested);
  if (wanted > domain->requested && vmPod.lockNeeded) {
    facts.lockLimit = raisedLockLimit(vmPod, cgroups_, compute, proc_);
    facts.overhead = overheadIn(compute, guestSizeOf(*domain), proc_);
    facts.nodeAvailable = linux::sizeAfter(proc_.read("meminfo").value_or(""), "MemAvailable:", 1_Ki);
  }
  if (order.guest && wanted < domain->current && domain->asksForUse)
    facts.guestUsed = readGuestUse(compute, *domain, wanted);
  return facts;
}

std::optional<Bytes> GuestResizer::readGuestUse(const linux::Cgroup& compute, const resize::Domain& domain,
                                                Bytes wanted) {
  const Result<launcher::LauncherReply> reply =
      launcher::callLauncher(compute, proc_, launcher::LauncherRequest::statistics(), stop_);
  const auto statistics = reply ? launcher::readGuestStatistics(reply->json) : std::nullopt;
  if (!statistics) return std::nullopt;
  if (wanted != domain.requested || !hiddenByKernel_)
    hiddenByKernel_ = resize::hiddenByKernel(domain.boot, domain.current, statistics->total);
  return hiddenByKernel_ ? std::optional(statistics->used + *hiddenByKernel_) : std::nullopt;
}

resize::HotplugStep GuestResizer::nextStep(const api::Record& record, const linux::Cgroup& compute,
                                           resize::NodeFacts facts) const {
  resize::HotplugStep step = resize::nextHotplugStep(record, facts);
  const auto* result = std::get_if<OrderResult>(&step);
  if (result == nullptr || result->state != OrderResult::State::Done) return step;

  const resize::Domain& domain = facts.domain;
  // The launcher takes its calls in turn, so an answer to this one shows that the other is over.
  if (memoryCallUnanswered_ && domain.maxGuest)
    return resize::SetMemory(domain.boot, domain.requested, *domain.maxGuest);
  // Measured last, because it takes the longest and only the final answer needs it.
  facts.overhead = overheadIn(compute, guestSizeOf(domain), proc_);
  return resize::nextHotplugStep(record, facts);
}

std::optional<OrderResult> GuestResizer::advance(const api::Record& record, const VmPod& vmPod,
                                                 const Confirm& confirm) {
  const api::Order& order = *record.order;
  const std::optional<linux::Cgroup> pod = cgroups_.pod(vmPod.podUid);
  const std::optional<linux::Cgroup> compute = pod ? pod->container(vmPod.computeId) : std::nullopt;
  if (!compute) return unreachable(order, "the container compute has no cgroup on this node");
  if (record.hasEarlyOrder()) {
    // That the kubelet has yet to raise the limit is nothing to report.
    const std::optional<Bytes> limit = tighterLimitOf(*pod, *compute);
    if (limit && !resize::hasRoomFor(order, *limit)) return std::nullopt;
  }

  for (std::set<std::string_view> called;;) {
    const Result<resize::NodeFacts> facts = gather(order, vmPod, *pod, *compute);
    if (!facts) return unreachable(order, facts.error().message);
    const resize::HotplugStep step = nextStep(record, *compute, *facts);
    if (const auto* result = std::get_if<OrderResult>(&step)) return *result;

    const auto* memory = std::get_if<resize::SetMemory>(&step);
    const launcher::LauncherRequest request =
        memory ? launcher::LauncherRequest(vmPod.ns, vmPod.vm, *memory)
               : launcher::LauncherRequest(vmPod.ns, vmPod.vm, std::get<resize::SetCpus>(step));
    if (!called.insert(request.method()).second)
      return refusedBy(facts->domain, order, "the launcher accepted a change that its domain does not show");
    if (!confirm()) return std::nullopt;

    const Result<launcher::LauncherReply> reply = launcher::callLauncher(*compute, proc_, request, stop_);
    if (memory) memoryCallUnanswered_ = !reply;
    if (!reply) return unreachable(order, reply.error().message);
    if (reply->refusal) return refusedBy(facts->domain, order, "the launcher refused: " + *reply->refusal);
  }
}

}  // namespace vmfit::agent
