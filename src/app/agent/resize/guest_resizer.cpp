#include "app/agent/resize/guest_resizer.h"

#include <algorithm>
#include <set>

#include "app/agent/locks/lock_limiter.h"
#include "app/agent/measure/usage.h"
#include "io/launcher/call.h"

namespace vmfit::agent {
namespace {

using model::OrderResult;

/// Raises the container's processes, and reads back the lowest of their limits.
std::optional<Bytes> raisedLockLimit(const Ward& ward, const CgroupTree& cgroups, const Cgroup& compute,
                                     const Directory& proc) {
  const Clock::time_point now = Clock::now();
  LockKeeper(now).tend(ward, cgroups, proc, now);
  std::optional<Bytes> lowest;
  for (const pid_t pid : compute.processes()) {
    const std::optional<Process> process = Process::open(proc, pid);
    const std::optional<Bytes> limit = process ? process->softLockLimit() : std::nullopt;
    if (limit) lowest = std::min(lowest.value_or(*limit), *limit);
  }
  return lowest;
}

OrderResult unreachable(const model::Order& order, std::string why) {
  return {order.serial, OrderResult::State::Blocked, "LauncherUnreachable", std::move(why)};
}

OrderResult refusedBy(const plan::Domain& domain, const model::Order& order, std::string why) {
  return {order.serial, OrderResult::State::Refused, "LauncherRefused", std::move(why), domain.current,
          domain.vcpus};
}

}  // namespace

Result<plan::NodeFacts> Plugger::gather(const model::Order& order, const Ward& ward, const Cgroup& pod,
                                        const Cgroup& compute) const {
  const Result<LauncherReply> reply = callLauncher(compute, proc_, LauncherRequest::domain(), stop_);
  if (!reply) return fail(reply.error());
  if (reply->refusal) return fail("the launcher cannot describe its domain: {}", *reply->refusal);
  const Result<plan::Domain> domain = readDomain(reply->json);
  if (!domain) return fail(domain.error());

  plan::NodeFacts facts{.domain = *domain, .lockNeeded = ward.lockNeeded};
  const std::optional<Bytes> ofPod = pod.memoryLimitOnAnyVersion();
  const std::optional<Bytes> ofCompute = compute.memoryLimitOnAnyVersion();
  if (ofPod && ofCompute) facts.memoryLimit = std::min(*ofPod, *ofCompute);

  const Bytes wanted = order.guest.value_or(domain->requested);
  if (wanted > domain->requested && ward.lockNeeded)
    facts.lockLimit = raisedLockLimit(ward, cgroups_, compute, proc_);
  if (order.guest && wanted < domain->current && domain->asksForUse) {
    const Result<LauncherReply> statistics =
        callLauncher(compute, proc_, LauncherRequest::statistics(), stop_);
    if (statistics) facts.guestUsed = readGuestUse(statistics->json);
  }
  return facts;
}

plan::PlugStep Plugger::nextStep(const model::Record& record, const Cgroup& compute,
                                 plan::NodeFacts facts) const {
  plan::PlugStep step = plan::nextPlugStep(record, facts);
  const auto* result = std::get_if<OrderResult>(&step);
  if (result == nullptr || result->state != OrderResult::State::Done) return step;

  const plan::Domain& domain = facts.domain;
  // The launcher takes its calls in turn, so an answer to this one shows that the other is over.
  if (memoryCallUnanswered_ && domain.maxGuest)
    return plan::SetMemory(domain.boot, domain.requested, *domain.maxGuest);
  // Measured last, because it takes the longest and only the final answer needs it.
  facts.overhead =
      overheadIn(compute, {domain.boot, domain.current, domain.maxGuest.value_or(domain.boot)}, proc_);
  return plan::nextPlugStep(record, facts);
}

std::optional<OrderResult> Plugger::advance(const model::Record& record, const Ward& ward,
                                            const Confirm& confirm) {
  const model::Order& order = *record.order;
  const std::optional<Cgroup> pod = cgroups_.pod(ward.podUid);
  const std::optional<Cgroup> compute = pod ? pod->container(ward.computeId) : std::nullopt;
  if (!compute) return unreachable(order, "the container compute has no cgroup on this node");

  for (std::set<std::string_view> called;;) {
    const Result<plan::NodeFacts> facts = gather(order, ward, *pod, *compute);
    if (!facts) return unreachable(order, facts.error().message);
    const plan::PlugStep step = nextStep(record, *compute, *facts);
    if (const auto* result = std::get_if<OrderResult>(&step)) return *result;

    const auto* memory = std::get_if<plan::SetMemory>(&step);
    const LauncherRequest request = memory ? LauncherRequest(ward.ns, ward.vm, *memory)
                                           : LauncherRequest(ward.ns, ward.vm, std::get<plan::SetCpus>(step));
    if (!called.insert(request.method()).second)
      return refusedBy(facts->domain, order, "the launcher accepted a change that its domain does not show");
    if (!confirm()) return std::nullopt;

    const Result<LauncherReply> reply = callLauncher(*compute, proc_, request, stop_);
    if (memory) memoryCallUnanswered_ = !reply;
    if (!reply) return unreachable(order, reply.error().message);
    if (reply->refusal) return refusedBy(facts->domain, order, "the launcher refused: " + *reply->refusal);
  }
}

}  // namespace vmfit::agent
