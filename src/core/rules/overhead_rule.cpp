#include <algorithm>

#include "core/rules/memory_rules.h"
#include "core/sizing/kubevirt/overhead.h"

namespace vmfit::rules {
namespace {

using api::kMemory;
using api::VmiSpec;
using sizing::VmSizing;

constexpr Bytes kTolerance = 32_Mi;

Bytes nearestMi(Bytes bytes) { return (bytes + 512_Ki).roundedDown(1_Mi); }

/// The ordinary memory that `compute` needs beside its guest. Whatever was added on top counts as slack.
Bytes roomNeeded(const VmSizing& sized) {
  // Hugepages need next to no page tables.
  Bytes room = sized.vmi.memory.pageSize ? Bytes() : sizing::pageTablesFor(sized.guest);
  for (const sizing::Term& term : sized.terms) {
    const bool slack = term.name == sizing::kPageTablesTerm || term.name == sizing::kAddedOverheadTerm ||
                       term.name == sizing::kOverheadRatioTerm ||
                       std::ranges::count(sized.ledger.shares, term.name, &api::Ledger::Share::name) > 0;
    if (!slack) room += term.bytes;
  }
  return room;
}

Bytes guestInLimit(const VmSizing& sized) { return sized.vmi.memory.pageSize ? Bytes() : sized.guest; }

Bytes shortfallOf(const VmSizing& sized) {
  const auto limit = sized.compute().limits.get(kMemory);
  return limit ? guestInLimit(sized) + roomNeeded(sized) - limit->bytes() : Bytes();
}

}  // namespace

Bytes limitShortfall(const VmSizing& sized) {
  const Bytes shortfall = shortfallOf(sized);
  return shortfall < kTolerance ? Bytes() : shortfall;
}

std::string moreRoomFix(const Subject& subject, Bytes missing, Bytes enough) {
  const VmSizing& sized = *subject.sized;
  const VmiSpec& written = subject.vm().spec;
  const auto works = [&](const auto& edit) {
    const auto result = subject.tryEdit(edit);
    return result && result->guest == sized.guest && shortfallOf(sized) - shortfallOf(*result) >= enough;
  };

  const Bytes limit = std::max(written.resources.limits.getOrZero(kMemory).bytes() + missing, sized.guest);
  const bool limitIsOwn = written.resources.limits.contains(kMemory) || sized.memoryCauses.limit.empty();
  const Bytes wanted = written.resources.limits.contains(kMemory)
                           ? limit
                           : sized.guest + sizing::pageTablesFor(sized.guest).roundedUp(1_Mi);
  if (limitIsOwn && works([&](VmiSpec& spec) {
        spec.memory.guest = sized.guest;
        spec.resources.limits.set(kMemory, wanted);
      })) {
    return fmt::format(
        "add {}: set domain.resources.limits.memory to {}{}", missing, Quantity(wanted),
        written.memory.guest ? "" : fmt::format(" and domain.memory.guest to {}", Quantity(sized.guest)));
  }
  if (works([&](VmiSpec& spec) { spec.resources.requests.set(kMemory, sized.guest); })) {
    return fmt::format(
        "add {}: set domain.resources.requests.memory to {}, from which KubeVirt counts page tables", missing,
        Quantity(sized.guest));
  }
  const Bytes added = written.memory.addedBytes() + missing;
  if (works([&](VmiSpec& spec) {
        spec.memory.hasReservedOverhead = true;
        spec.memory.addedOverhead = added;
      })) {
    return fmt::format("add {}: set domain.memory.reservedOverhead.addedOverhead to {}", missing,
                       Quantity(added));
  }
  return fmt::format(
      "add {0}: with vmfit's webhook, annotate the VMI template with overhead.vmfit.io/headroom: {0}",
      missing);
}

void checkOverhead(Subject& subject) {
  const VmSizing& sized = *subject.sized;
  const Bytes shortfall = limitShortfall(sized);
  if (shortfall.isZero()) return;
  const Bytes limit = sized.compute().limits.getOrZero(kMemory).bytes();
  const Bytes headroom = limit - guestInLimit(sized);
  // A limit from a LimitRange that is below the request never becomes a pod, and is reported as that.
  if (limit < sized.compute().requests.getOrZero(kMemory).bytes()) return;

  const Bytes missing = nearestMi(shortfall);
  const bool belowGuest = headroom < Bytes();
  const std::string situation = belowGuest
                                    ? fmt::format("is below the guest of {}", sized.guest)
                                    : fmt::format("leaves {} beside the guest of {}", headroom, sized.guest);
  subject.report(Rule::OverheadTooLow, belowGuest ? Severity::Error : Severity::Warning, Phase::Start,
                 sized.vmi.lines.memory,
                 fmt::format("the memory limit of {} {}, and overhead with page tables needs {}: the VM "
                             "risks an OOM kill once the guest fills its memory",
                             precise(limit), situation, nearestMi(roomNeeded(sized))),
                 moreRoomFix(subject, missing, shortfall - kTolerance + Bytes(1)));
}

}  // namespace vmfit::rules
