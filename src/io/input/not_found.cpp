#include "io/input/not_found.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "io/console/output.h"
#include "io/input/selection.h"

namespace vmfit::input {
namespace {

using Sides = std::vector<const LoadedInput*>;

/// Only a warning, because one command line may serve many repositories.
void warnOfUnusedKataFiles(const LoadedInput& loaded, const Sides& searched) {
  for (const auto& file : loaded.env.kata.files) {
    const auto isOfClass = [&](const api::Workload* each) {
      return each->pod() != nullptr && each->pod()->spec.runtimeClass == file.className;
    };
    const auto knowsClass = [&](const LoadedInput* each) {
      return each->env.context->runtimeClass(file.className) != nullptr ||
             std::ranges::any_of(each->sizable, isOfClass);
    };
    if (!file.className.empty() && std::ranges::none_of(searched, knowsClass))
      console::printWarning(fmt::format("--kata-config: no pod has the class {}", file.className), {});
  }
}

void addMiss(LoadedInput& loaded, std::string message, std::string_view meant) {
  if (!meant.empty()) message += fmt::format("; did you mean {}?", meant);
  console::printError(message);
  loaded.input.problems.push_back({{}, std::move(message)});
}

std::string inNamespaceOf(const LoadedInput& loaded) {
  return loaded.onlyNamespace.empty() ? "" : " in the namespace " + loaded.onlyNamespace;
}

void reportUnknownParameters(LoadedInput& loaded, const InputRequest& flags, const Sides& searched) {
  std::vector<std::string_view> declared;
  bool anyFiles = false;
  for (const LoadedInput* each : searched) {
    if (!each->input.parameters) continue;
    anyFiles = true;
    declared.insert(declared.end(), each->input.parameters->begin(), each->input.parameters->end());
  }
  if (!anyFiles) return;
  const manifest::Parameters given = flags.templateParameters().value();
  for (const auto& [name, value] : given) {
    if (std::ranges::count(declared, name) > 0) continue;
    addMiss(loaded, fmt::format("-p {}: no Template in the input has this parameter", name),
            nearest(name, declared));
  }
}

void reportIfAbsent(LoadedInput& loaded, std::string_view kind, std::string_view name,
                    const Sides& searched) {
  std::vector<std::string_view> ofKind;
  std::string meant;
  for (const LoadedInput* each : searched) {
    for (const api::Workload& workload : each->input.inventory.workloads) {
      const api::ObjectRef& ref = workload.meta.ref;
      if (ref.kind == kind && ref.name == name) return;
      if (ref.kind == kind) ofKind.push_back(ref.name);
      if (ref.name == name) meant = fmt::format("{}/{}", lowercase(ref.kind), name);
    }
  }
  addMiss(loaded,
          fmt::format("{} {} was not found{}, or is no VM or Kata pod", kind, name,
                      inNamespaceOf(*searched.front())),
          meant.empty() ? nearest(name, ofKind) : meant);
}

}  // namespace

void reportMissing(LoadedInput& loaded, const InputRequest& flags, const Sides& searched) {
  reportUnknownParameters(loaded, flags, searched);
  warnOfUnusedKataFiles(loaded, searched);
  const Selection selection = parseSelection(flags.names, flags.selector).value();
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const auto& [kind, name] : selection.names) {
    if (!name.empty() && seen.emplace(kind->name, name).second)
      reportIfAbsent(loaded, kind->name, name, searched);
  }
}

void printNothingFound(const LoadedInput& loaded) {
  if (!loaded.sizable.empty()) {
    console::printError(fmt::format("found {}, and none has the labels or the kind that was asked for",
                                    counted(std::ssize(loaded.sizable), "workload")));
    return;
  }
  console::printError(fmt::format("found no VM and no Kata pod{}{}", inNamespaceOf(loaded),
                                  loaded.skipped() == 0 ? "" : "; skipped " + loaded.describeSkipped()));
}

}  // namespace vmfit::input
