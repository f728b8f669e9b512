#include <algorithm>
#include <filesystem>
#include <memory>

#include "app/cli/all_cores.h"
#include "app/cli/flag_values.h"
#include "app/cli/input_flags.h"
#include "io/console/output.h"
#include "io/input/not_found.h"
#include "io/input/selection.h"
#include "query/diff/context_findings.h"
#include "query/diff/diff.h"
#include "query/diff/html.h"
#include "query/diff/output.h"

namespace vmfit::cli {
namespace {

/// What one side has that the other has not.
struct SideFlags {
  std::vector<std::string> files;
  std::vector<std::string> kataConfigs;
  std::string release;

  bool empty() const { return files.empty() && kataConfigs.empty() && release.empty(); }
};

struct DiffFlags {
  SceneFlags scene;
  SideFlags from;
  SideFlags to;
  std::string output = "text";
  std::string failOn = "change";
  bool detail = false;
  bool allowEmpty = false;
};

bool isExistingPath(const std::string& name) {
  std::error_code ignored;
  return name == "-" || std::filesystem::exists(name, ignored);
}

/// `vmfit diff old new`, as diff(1) takes them. Names may follow.
void takePathArguments(DiffFlags& flags) {
  auto& names = flags.scene.names;
  if (names.size() < 2 || !flags.from.files.empty() || !flags.to.files.empty() || !isExistingPath(names[0]) ||
      !isExistingPath(names[1]))
    return;
  flags.from.files = {names[0]};
  flags.to.files = {names[1]};
  names.erase(names.begin(), names.begin() + 2);
}

Result<void> validateSides(const DiffFlags& flags) {
  if (flags.from.empty() && flags.to.empty()) {
    const auto& names = flags.scene.names;
    if (names.size() >= 2)
      return fail(
          "nothing to compare: there is no file or folder {}; give an empty folder, or /dev/null, for a side "
          "that has nothing",
          names[isExistingPath(names[0]) ? 1 : 0]);
    return fail("nothing to compare: give two paths, --to PATH or --to-version RELEASE");
  }
  if (const auto& names = flags.scene.names;
      !names.empty() && isExistingPath(names[0]) && !parseSelection(names, {}))
    return fail("with --from or --to, every path takes one of them, as in --from {}", names[0]);
  const auto reads = [](const auto& files) { return std::ranges::count(files, "-") > 0 ? 1 : 0; };
  if (reads(flags.scene.files) + reads(flags.from.files) + reads(flags.to.files) > 1)
    return fail("standard input can be read only once; -f - gives it to both sides");
  return {};
}

/// The two sides, and what they have in common.
struct Sides {
  std::unique_ptr<Scene> common;
  std::unique_ptr<Scene> before;
  std::unique_ptr<Scene> after;

  std::vector<const Scene*> all() const {
    if (!common) return {before.get(), after.get()};
    return {common.get(), before.get(), after.get()};
  }
};

std::optional<Sides> loadSides(const DiffFlags& flags) {
  Sides sides;
  const bool twoTrees = !flags.from.files.empty() && !flags.to.files.empty();
  const bool fromCluster = flags.scene.files.empty() && (!twoTrees || flags.scene.allNamespaces);
  if (fromCluster || !flags.scene.files.empty()) {
    SceneFlags common = flags.scene;
    common.allowEmptyFolders = flags.allowEmpty;
    // The KubeVirt object may name a release that vmfit does not know.
    if (common.kubevirtVersion.empty() && !flags.to.release.empty())
      common.kubevirtVersion = flags.from.release;
    sides.common = loadLayer(common, nullptr);
    if (!sides.common) return std::nullopt;
  }
  const auto load = [&](const SideFlags& side, bool mayBeEmpty) {
    SceneFlags own = flags.scene;
    own.files = side.files;
    own.allowEmptyFolders = mayBeEmpty || flags.allowEmpty;
    own.live |= fromCluster;
    if (!side.release.empty()) own.kubevirtVersion = side.release;
    if (!side.kataConfigs.empty()) own.kataConfigs = side.kataConfigs;
    return loadLayer(own, sides.common.get());
  };
  // A tree is empty before its first VM. An empty second one is more likely a render that failed.
  sides.before = load(flags.from, twoTrees);
  if (sides.before) sides.after = load(flags.to, false);
  return sides.after ? std::optional(std::move(sides)) : std::nullopt;
}

void printDifference(const whatif::Difference& difference, const DiffFlags& flags) {
  using report::DiffDepth;
  if (const auto format = dataFormatOf(flags.output)) {
    report::writeDiffData(difference, *format, onAllCores("Writing"), print);
  } else if (flags.output == "markdown" || flags.output == "md") {
    print(report::diffMarkdown(difference));
  } else if (flags.output == "html") {
    print(report::html::diffPage(difference, version()));
  } else if (flags.output == "csv") {
    print(report::diffCsv(difference));
  } else {
    const DiffDepth depth = flags.output == "wide" ? DiffDepth::Wide : DiffDepth::Brief;
    print(report::diffText(difference, standardOutput(), flags.detail ? DiffDepth::Detail : depth));
  }
}

std::vector<checks::Finding> contextFindingsOf(const Sides& sides) {
  auto before = sides.before->input.inventory.contextSlips;
  if (sides.common) std::ranges::copy(sides.common->input.inventory.contextSlips, std::back_inserter(before));
  return whatif::newContextFindings(before, sides.after->input.inventory.contextSlips);
}

bool failsOn(std::string_view level, const whatif::Difference& difference) {
  if (level == "never") return false;
  if (level != "loss" && !difference.contextFindings.empty()) return true;
  return std::ranges::any_of(difference.changes, [&](const whatif::Change& change) {
    return level == "change" || change.loss() != whatif::Change::Loss::None ||
           (level == "finding" && !change.gained.empty());
  });
}

Result<int> diff(DiffFlags& flags) {
  takePathArguments(flags);
  if (const auto valid = validateSides(flags); !valid) return fail(valid.error());
  const auto sides = loadSides(flags);
  if (!sides) return Failed;
  reportMissing(*sides->after, flags.scene, sides->all());
  for (const Scene* scene : sides->all()) scene->warnOfContextSlips();

  auto difference = whatif::diff(worldOf(*sides->before), worldOf(*sides->after), onAllCores("Comparing"));
  if (!difference) return fail(difference.error());
  difference->contextFindings = contextFindingsOf(*sides);
  for (const auto& [object, message] : difference->failures)
    sides->after->addProblem({.meta = object}, {message});
  for (const Scene* scene : sides->all()) difference->unreadable += std::ssize(scene->input.problems);
  if (difference->compared == 0 && difference->unreadable == 0 && !flags.allowEmpty) {
    printNothingFound(sides->after->sizable.empty() ? *sides->all().front() : *sides->after);
    return Failed;
  }
  printDifference(*difference, flags);
  if (difference->unreadable > 0) return Failed;
  return failsOn(flags.failOn, *difference) ? Found : Fine;
}

}  // namespace

Command diffCommand() {
  const auto flags = std::make_shared<DiffFlags>();
  Command command{.name = "diff",
                  .summary = "What changes with this upgrade or this edit?",
                  .footer = R"(Examples:
  vmfit diff -A --to-version 1.9
  vmfit diff -A --to new-kubevirt.yaml
  vmfit diff main/vms branch/vms -f cluster.yaml -o markdown

Both sides have what -f or the cluster gives. An object under --from or --to
replaces the one of its name on that side. Exit status: 0 no difference,
1 a difference, 2 bad usage or unreadable input.)",
                  .flags = inputFlags(flags->scene),
                  .run = [flags] { return exitStatusOf(diff(*flags)); }};
  command.flags.front().help = "Two paths to compare; only these, such as vm/db";
  command.flags.front().takesPaths = true;
  const std::string sides = "Sides";
  command.flags.insert(
      command.flags.end(),
      {{"--from", &flags->from.files, "A file or folder that is there only before", "PATH", {}, sides},
       {"--to", &flags->to.files, "A file or folder that is there only after", "PATH", {}, sides},
       {"--from-version", &flags->from.release, "KubeVirt's release before", "RELEASE", {}, sides},
       {"--to-version", &flags->to.release, "KubeVirt's release after", "RELEASE", {}, sides},
       {"--to-kata-config",
        &flags->to.kataConfigs,
        "In place of --kata-config, after",
        "[CLASS=]FILE",
        {},
        sides},
       {"-o,--output",
        &flags->output,
        "text, wide, json, yaml, markdown, csv or html",
        "FORMAT",
        {"text", "table", "wide", "json", "yaml", "markdown", "md", "csv", "html"}},
       {"--detail", &flags->detail, "Every figure of every workload, not a summary"},
       {"--fail-on",
        &flags->failOn,
        "change (the default), finding, loss or never",
        "LEVEL",
        {"change", "finding", "loss", "never"}},
       {"--allow-empty", &flags->allowEmpty, "Succeed when there is nothing to compare"}});
  return command;
}

}  // namespace vmfit::cli
