#include "report/explain_summary.h"

#include <algorithm>

#include "report/explain_text.h"
#include "report/list_writer.h"
#include "sizing/kubernetes/pod_totals.h"
#include "units/text.h"

namespace vmfit::report {
namespace {

using model::kCpu;
using model::kMemory;

std::vector<Table::Column> columns(bool wide) {
  constexpr auto kRight = Table::Align::Right;
  std::vector<Table::Column> all{
      {"NAMESPACE"},       {"NAME"},         {"VCPUS", kRight}, {"GUEST", kRight}, {"OVERHEAD", kRight},
      {"REQUEST", kRight}, {"LIMIT", kRight}};
  if (wide)
    all.insert(all.end(), {{"CPU", kRight},
                           {"MAX GUEST", kRight},
                           {"LOCK NEEDED", kRight},
                           {"LOCK GRANTED", kRight},
                           {"QOS"},
                           {"KIND"},
                           {"SOURCE"}});
  return all;
}

/// Whole Mi keep a column narrow; the detail has the bytes.
std::string brief(Bytes bytes) {
  return bytes.isMultipleOf(1_Gi) ? human(bytes) : fmt::format("{}Mi", (bytes / 512_Ki + 1) / 2);
}

std::string brief(const std::optional<Quantity>& size) { return size ? brief(size->bytes()) : "-"; }

/// RAM of every kind: ordinary memory and hugepages.
std::optional<Quantity> ramOf(const model::ResourceList& list) {
  auto ram = list.get(kMemory);
  for (const auto& [name, quantity] : list) {
    if (ram && sizing::isHugepages(name))
      ram = checked([&, pages = quantity] { return *ram + pages; }).value_or(*ram);
  }
  return ram;
}

std::vector<std::string> wideCells(const Explanation& explanation) {
  const model::Meta& meta = explanation.workload->meta;
  const sizing::LockLimits lock = explanation.vm ? explanation.vm->lock : sizing::LockLimits();
  std::string granted = lock.route == sizing::LockRoute::Agent ? "by agent" : "-";
  if (lock.granted) granted = lock.granted->unlimited ? "unlimited" : brief(lock.granted->bytes);
  return {cell(explanation.totals.requests, kCpu),
          brief(explanation.vm ? explanation.vm->vmi.memory.maxGuest : std::nullopt),
          lock.needed ? brief(*lock.needed) : "-",
          granted,
          std::string(nameOf(sizing::qosClassOf(explanation.pod()))),
          meta.ref.kind,
          meta.source.file ? describe(meta.source) : "cluster"};
}

}  // namespace

Summary::Summary(bool wide) : wide_(wide), table_(columns(wide)) {}

void Summary::add(const Explanation& explanation, bool inTotal) {
  const model::Workload& workload = *explanation.workload;
  const bool drifts =
      std::ranges::any_of(explanation.runningPods, [](const auto& pod) { return !pod.drift.empty(); });
  std::string name = workload.meta.ref.name;
  if (workload.replicas != 1) name += fmt::format(" ×{}", workload.replicas);
  if (workload.meta.ref.kind == "VirtualMachineInstance" && !inTotal) name += " (VMI)";
  if (drifts) name += " (pod differs)";
  assumptions_.add(explanation.assumptions);
  if (explanation.refused()) {
    const sizing::Refusal& refusal = explanation.vm->refusals.front();
    table_.add(
        {workload.meta.ref.ns, name, fmt::format("{}: {}", lowercase(labelOf(refusal)), refusal.message)},
        Tone::Bad);
    return;
  }

  const auto& vm = explanation.vm;
  const auto& kata = explanation.kata;
  const bool remote = kata && kata->isRemote();
  const Bytes guest = vm ? vm->guest : kata->guest;
  const auto request = ramOf(explanation.totals.requests);
  // The helpers' limits alone, which a quota counts, do not limit the VM.
  const bool limited = vm ? vm->compute().limits.contains(kMemory) : kata->cgroup.has_value();
  std::vector<std::string> cells{workload.meta.ref.ns,
                                 name,
                                 remote ? "-" : std::to_string(vm ? vm->vmi.cpu.vcpus() : kata->vcpus),
                                 remote ? "remote" : brief(guest),
                                 brief(vm ? vm->overhead : kata->overhead()),
                                 brief(request),
                                 limited ? brief(ramOf(explanation.totals.limits)) : "-"};
  if (wide_) std::ranges::move(wideCells(explanation), std::back_inserter(cells));
  table_.add(std::move(cells), drifts ? Tone::Warning : Tone::Plain);

  if (!inTotal) return;
  const auto replicas = static_cast<double>(workload.replicas);
  pods_ += workload.replicas;
  guests_ += replicas * static_cast<double>(guest.count());
  requests_ += replicas * static_cast<double>(request.value_or(Quantity()).value());
}

std::string Summary::render(const Terminal& terminal) const {
  const auto gibibyte = static_cast<double>((1_Gi).count());
  return table_.render(terminal) + '\n' +
         terminal.paragraph(
             "", fmt::format(
                     "In all: {}, {:.1f}Gi of guest memory, {:.1f}Gi requested. --detail shows every term.",
                     counted(pods_, "pod"), guests_ / gibibyte, requests_ / gibibyte)) +
         assumptions_.render(terminal);
}

}  // namespace vmfit::report
