#include "io/input/not_found.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "io/console/output.h"
#include "io/input/selection.h"

namespace vmfit::cli {
namespace {

using Scenes = std::vector<const Scene*>;

/// Only a warning, because one command line may serve many repositories.
void warnOfUnusedKataFiles(const Scene& scene, const Scenes& searched) {
  for (const auto& file : scene.env.kata.files) {
    const auto isOfClass = [&](const model::Workload* each) {
      return each->pod() != nullptr && each->pod()->spec.runtimeClass == file.className;
    };
    const auto knowsClass = [&](const Scene* each) {
      return each->env.context->runtimeClass(file.className) != nullptr ||
             std::ranges::any_of(each->sizable, isOfClass);
    };
    if (!file.className.empty() && std::ranges::none_of(searched, knowsClass))
      printWarning(fmt::format("--kata-config: no pod has the class {}", file.className), {});
  }
}

void addMiss(Scene& scene, std::string message, std::string_view meant) {
  if (!meant.empty()) message += fmt::format("; did you mean {}?", meant);
  printError(message);
  scene.input.problems.push_back({{}, std::move(message)});
}

std::string inNamespaceOf(const Scene& scene) {
  return scene.onlyNamespace.empty() ? "" : " in the namespace " + scene.onlyNamespace;
}

void reportUnknownParameters(Scene& scene, const SceneFlags& flags, const Scenes& searched) {
  std::vector<std::string_view> declared;
  bool anyFiles = false;
  for (const Scene* each : searched) {
    if (!each->input.parameters) continue;
    anyFiles = true;
    declared.insert(declared.end(), each->input.parameters->begin(), each->input.parameters->end());
  }
  if (!anyFiles) return;
  const manifest::Parameters given = flags.templateParameters().value();
  for (const auto& [name, value] : given) {
    if (std::ranges::count(declared, name) > 0) continue;
    addMiss(scene, fmt::format("-p {}: no Template in the input has this parameter", name),
            nearest(name, declared));
  }
}

void reportIfAbsent(Scene& scene, std::string_view kind, std::string_view name, const Scenes& searched) {
  std::vector<std::string_view> ofKind;
  std::string meant;
  for (const Scene* each : searched) {
    for (const model::Workload& workload : each->input.inventory.workloads) {
      const model::ObjectRef& ref = workload.meta.ref;
      if (ref.kind == kind && ref.name == name) return;
      if (ref.kind == kind) ofKind.push_back(ref.name);
      if (ref.name == name) meant = fmt::format("{}/{}", lowercase(ref.kind), name);
    }
  }
  addMiss(scene,
          fmt::format("{} {} was not found{}, or is no VM or Kata pod", kind, name,
                      inNamespaceOf(*searched.front())),
          meant.empty() ? nearest(name, ofKind) : meant);
}

}  // namespace

void reportMissing(Scene& scene, const SceneFlags& flags, const Scenes& searched) {
  reportUnknownParameters(scene, flags, searched);
  warnOfUnusedKataFiles(scene, searched);
  const Selection selection = parseSelection(flags.names, flags.selector).value();
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const auto& [kind, name] : selection.names) {
    if (!name.empty() && seen.emplace(kind->name, name).second)
      reportIfAbsent(scene, kind->name, name, searched);
  }
}

void printNothingFound(const Scene& scene) {
  if (!scene.sizable.empty()) {
    printError(fmt::format("found {}, and none has the labels or the kind that was asked for",
                           counted(std::ssize(scene.sizable), "workload")));
    return;
  }
  printError(fmt::format("found no VM and no Kata pod{}{}", inNamespaceOf(scene),
                         scene.skipped() == 0 ? "" : "; skipped " + scene.describeSkipped()));
}

}  // namespace vmfit::cli
