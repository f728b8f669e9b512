#include "core/resize/hotplug.h"

#include <algorithm>

#include "core/resize/shrink_refusals.h"
#include "core/sizing/kubevirt/hotplug.h"

namespace vmfit::resize {
namespace {

using State = api::OrderResult::State;

struct Objection {
  State state;
  Reason reason;
  std::string message;
};

std::optional<Objection> objectToSize(const api::Order& order, const Domain& domain) {
  const auto refuse = [](std::string message) {
    return Objection{State::Refused, Reason::OutOfRange, std::move(message)};
  };
  if (order.vcpus() > std::max(domain.maxVcpus, domain.vcpus))
    return refuse(fmt::format("the domain has room for {} vCPUs, not {}", domain.maxVcpus, order.vcpus()));
  if (!order.guest || *order.guest == domain.requested) return std::nullopt;
  if (!domain.maxGuest) return refuse("the domain was started with no room for more memory");
  if (*order.guest < domain.boot || *order.guest > *domain.maxGuest ||
      !order.guest->isMultipleOf(sizing::kHotplugBlock)) {
    return refuse(fmt::format("the domain takes {} to {} in steps of {}, not {}", domain.boot,
                              *domain.maxGuest, sizing::kHotplugBlock, precise(*order.guest)));
  }
  return std::nullopt;
}

/// A device pins memory as it is plugged. Where that finds no room, the kernel kills QEMU at once.
std::optional<Objection> objectToPinning(const api::Order& order, const NodeFacts& facts) {
  const Bytes guest = *order.guest;
  // The kubelet starts to evict pods at 100Mi by default.
  constexpr Bytes kLeftToNode = 256_Mi;
  if (facts.lockLimit < facts.lockNeeded) {
    return Objection{State::Blocked, Reason::LockLimitTooLow,
                     fmt::format("the lock limit could not be raised to {}", *facts.lockNeeded)};
  }
  if (!facts.overhead && order.memoryLimit) {
    return Objection{State::Blocked, Reason::UseUnknown,
                     "a device would pin the memory, and the agent cannot measure the room in its pod"};
  }
  if (facts.overhead && lackingInLimit(*facts.memoryLimit, guest, *facts.overhead) > Bytes()) {
    return Objection{
        State::Blocked, Reason::OverheadTooLarge,
        fmt::format("a device would pin all {}, and its pod uses another {} under a limit of {}", guest,
                    facts.overhead->roundedUp(1_Mi), facts.memoryLimit->roundedDown(1_Mi))};
  }
  const Bytes more = guest - facts.domain.current;
  if (!facts.nodeAvailable || more + kLeftToNode <= *facts.nodeAvailable) return std::nullopt;
  return Objection{State::Blocked, Reason::NodeLacksMemory,
                   fmt::format("a device would pin another {} at once, and its node would not have {} left",
                               more, kLeftToNode)};
}

std::optional<Objection> objectToGrowth(const api::Order& order, const NodeFacts& facts) {
  if (!facts.memoryLimit)
    return Objection{State::Blocked, Reason::CgroupUnknown, "the pod's cgroup cannot be read"};
  if (!hasRoomFor(order, *facts.memoryLimit)) {
    return Objection{State::Blocked, Reason::CgroupTooSmall,
                     fmt::format("the pod's cgroup is still limited to {}", *facts.memoryLimit)};
  }
  return facts.lockNeeded ? objectToPinning(order, facts) : std::nullopt;
}

std::optional<Objection> objectToShrinking(Bytes guest, const NodeFacts& facts) {
  auto refusal = guest < facts.domain.current ? refuseToShrinkGuest(guest, facts.guestUsed) : std::nullopt;
  if (!refusal) return std::nullopt;
  // A guest that is silent may speak yet.
  return Objection{facts.guestUsed ? State::Refused : State::Blocked, refusal->reason,
                   std::move(refusal->message)};
}

std::optional<Objection> objectTo(const api::Record& record, const NodeFacts& facts) {
  const api::Order& order = *record.order;
  const Domain& domain = facts.domain;
  if (!domain.active) return Objection{State::Blocked, Reason::DomainNotRunning, "the domain is not running"};
  if (domain.instanceUid != record.instanceUid)
    return Objection{State::Refused, Reason::WrongDomain, "the launcher runs another VMI"};
  if (auto objection = objectToSize(order, domain)) return objection;
  if (!order.guest) return std::nullopt;
  if (*order.guest == domain.requested) {
    // What the guest tells is seconds old, so a shrink that is under way is called off if its use has risen.
    const bool shrinking = domain.current > *order.guest + kMostKeptBack;
    return shrinking && facts.guestUsed ? objectToShrinking(*order.guest, facts) : std::nullopt;
  }
  if (*order.guest > domain.requested) return objectToGrowth(order, facts);
  if (order.keepsMemory && *order.guest < domain.current) {
    return Objection{
        State::Refused, Reason::ShrinkNotEnabled,
        fmt::format("the guest already has {}, and shrinking in place is off (the chart's resize.shrink)",
                    domain.current)};
  }
  return objectToShrinking(*order.guest, facts);
}

}  // namespace

bool hasRoomFor(const api::Order& order, Bytes memoryLimit) {
  // The kernel keeps a limit in whole pages, of up to 64Ki.
  return memoryLimit >= order.memoryLimit.value_or(NodeFacts::kNoLimit).roundedDown(64_Ki);
}

HotplugStep nextHotplugStep(const api::Record& record, const NodeFacts& facts) {
  const api::Order& order = *record.order;
  const Domain& domain = facts.domain;
  api::OrderResult result{.serial = order.serial};
  if (domain.active) {
    result.guest = domain.current;
    result.vcpus = domain.vcpus;
  }
  if (auto objection = objectTo(record, facts)) {
    result.state = objection->state;
    result.reason = objection->reason;
    result.message = std::move(objection->message);
    return result;
  }
  // Never fewer: unplugging a vCPU has aborted QEMU.
  if (order.vcpus() > domain.vcpus) return SetCpus(order);
  if (order.guest && *order.guest != domain.requested)
    return SetMemory(domain.boot, *order.guest, *domain.maxGuest);

  const bool settled =
      !order.guest || (domain.current >= *order.guest && domain.current <= *order.guest + kMostKeptBack);
  result.state = settled ? State::Done : State::Asked;
  if (settled) result.overhead = facts.overhead;
  return result;
}

}  // namespace vmfit::resize
