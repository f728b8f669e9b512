#include <algorithm>
#include <memory>

#include "app/cli/all_cores.h"
#include "app/cli/fit_flags.h"
#include "app/cli/flag_values.h"
#include "app/cli/input_flags.h"
#include "io/console/output.h"
#include "io/input/not_found.h"
#include "query/fit/output.h"

namespace vmfit::cli {
namespace {

struct FitFlags {
  SceneFlags scene;
  Premises premises;
  std::string step = "2Mi";
  std::string only;
  std::string output = "text";
  bool migrate = false;
  bool detail = false;
};

Result<whatif::FitOptions> fitOptionsOf(const FitFlags& flags) {
  const auto step = Quantity::parse(flags.step);
  if (!step || *step < Quantity(1_Mi) || *step > Quantity(1024_Gi) || !step->bytes().isMultipleOf(1_Mi))
    return fail("--step takes whole Mi from 1Mi to 1Ti");
  if (flags.premises.free && !flags.scene.files.empty() && !flags.scene.live)
    return fail("--free reads the cluster, so with -f it needs --live");
  const auto asks = [&](std::string_view question) { return flags.only.empty() || flags.only == question; };
  return whatif::FitOptions{flags.migrate, step->bytes(), asks("largest"), asks("count"), asks("quota")};
}

void printFit(const whatif::Fit& fit, const FitFlags& flags) {
  if (const auto format = dataFormatOf(flags.output)) {
    print(report::fitData(fit, *format));
  } else {
    const bool detail = flags.detail || (flags.output == "text" && fit.workloads.size() == 1);
    print(report::fitText(fit, standardOutput(), {.detail = detail, .wide = flags.output == "wide"}));
  }
}

/// For a question about a new VM.
bool needsNoCluster(const FitFlags& flags) {
  const auto& nodes = flags.premises.nodes;
  const auto isName = [](const std::string& node) { return node.find('=') == std::string::npos; };
  if (flags.scene.live || flags.premises.free || std::ranges::any_of(nodes, isName)) return false;
  if (!flags.premises.quota.empty() || !nodes.empty()) return true;
  // The quota that a VM needs has an answer without a cluster, though a cluster's settings may change it.
  const kube::ConnectionFlags& connection = flags.scene.connection;
  const bool named =
      !(connection.kubeconfig + connection.context + connection.cluster + connection.server).empty();
  if (flags.only != "quota" || named || !flags.scene.files.empty()) return false;
  const auto config = kube::loadConfig(connection);
  if (!config) printNote("answering for a cluster with default settings, because " + config.error().message);
  return !config;
}

Result<int> fitAll(FitFlags& flags) {
  const auto options = fitOptionsOf(flags);
  if (!options) return fail(options.error());
  auto imagined = imaginedVm(flags.premises);
  if (!imagined) return fail(imagined.error());
  if (*imagined && (!flags.scene.names.empty() || !flags.scene.selector.empty()))
    return fail("--instancetype, --guest and --vcpus describe a new VM, so they go without names and -l");
  flags.scene.imagined = std::move(*imagined);
  if (flags.scene.imagined) {
    flags.scene.offline = needsNoCluster(flags);
    flags.scene.insteadOfCluster = "without one, describe the room with --quota or --node, or use -f FILE";
  }

  const auto scene = loadScene(flags.scene);
  if (!scene) return Failed;
  if (flags.scene.imagined) {
    std::erase_if(scene->workloads, [&](const auto* each) {
      return each->meta.ref.name != flags.scene.imagined->meta.ref.name;
    });
  }
  if (const std::string& name = flags.premises.instancetype; !name.empty() && !scene->workloads.empty()) {
    const auto known = requireInstancetype({.name = name}, scene->workloads.front()->meta.ref.ns, scene->env);
    if (!known) return fail(known.error());
  }
  if (scene->workloads.empty()) {
    if (!scene->input.problems.empty()) return Failed;
    printNothingFound(*scene);
    printNote("to ask about a new VM, describe it with --instancetype, or with --guest and --vcpus");
    return Failed;
  }
  scene->warnOfContextSlips();
  for (const model::Workload* workload : scene->workloads) warnOfSlips(workload->meta, workload->slips);
  const auto assumed = applyPremises(flags.premises, flags.scene.connection, *scene);
  if (!assumed) return fail(assumed.error());
  auto fit = whatif::fit(worldOf(*scene), *options, onAllCores("Fitting"));
  if (!fit) return fail(fit.error());
  fit->assumptions.insert(fit->assumptions.begin(), assumed->begin(), assumed->end());
  printFit(*fit, flags);
  if (!scene->input.problems.empty()) return Failed;
  return std::ranges::any_of(fit->workloads, [](const auto& each) { return each.obstacle.has_value(); })
             ? Found
             : Fine;
}

}  // namespace

Command fitCommand() {
  const auto flags = std::make_shared<FitFlags>();
  Command command{.name = "fit",
                  .summary = "How large a guest, how many, under what quota?",
                  .footer = R"(Examples:
  vmfit fit vm/db -n tenant --migrate
  vmfit fit --instancetype u1.large -n tenant --free
  vmfit fit --vcpus 4 --quota requests.memory=64Gi --migrate
  vmfit fit -f vms/ --only quota

Each answer passes check, and one step more fails. Exit status: 0 all fit as
they are, 1 one does not, 2 bad usage or unreadable input.)",
                  .flags = inputFlags(flags->scene),
                  .run = [flags] { return exitStatusOf(fitAll(*flags)); }};
  Premises& premises = flags->premises;
  const std::string what = "In place of manifests";
  command.flags.insert(
      command.flags.end(),
      {{"--migrate", &flags->migrate, "Leave room to migrate one VM"},
       {"--free", &premises.free, "Count the pods that the cluster's nodes have"},
       {"--step", &flags->step, "The guest is a multiple of this (2Mi)", "SIZE"},
       {"--only", &flags->only, "largest, count or quota", "QUESTION", {"largest", "count", "quota"}},
       {"-o,--output",
        &flags->output,
        "text, table, wide, json or yaml",
        "FORMAT",
        {"text", "table", "wide", "json", "yaml"}},
       {"--detail", &flags->detail, "The edits and reasons of every workload"},
       {"--instancetype", &premises.instancetype, "A new VM of this cluster instancetype", "NAME", {}, what},
       {"--guest", &premises.guest, "A new VM with this much memory (1Gi)", "SIZE", {}, what},
       {"--vcpus", &premises.vcpus, "A new VM with this many vCPUs (1)", "COUNT", {}, what},
       {"--quota", &premises.quota, "Such as requests.memory=64Gi,pods=10", "KEY=AMOUNT,...", {}, what},
       {"--node", &premises.nodes, "Only this node, or one like memory=256Gi,cpu=64", "NODE", {}, what}});
  return command;
}

}  // namespace vmfit::cli
