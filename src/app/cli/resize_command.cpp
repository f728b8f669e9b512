#include <algorithm>
#include <functional>

#include "app/cli/all_cores.h"
#include "app/cli/daemon.h"
#include "app/cli/flag_values.h"
#include "app/cli/input_flags.h"
#include "app/cli/resize_progress.h"
#include "app/cli/resize_quotas.h"
#include "app/cli/resize_sizes.h"
#include "app/cli/resize_status.h"
#include "core/api/gitops.h"
#include "core/resize/desired_size.h"
#include "core/resize/drain_warning.h"
#include "io/console/output.h"
#include "io/input/loaded_input.h"
#include "io/kube/encoding.h"
#include "query/resize/output.h"

namespace vmfit::cli {
namespace {

using Route = resize::Forecast::Route;

struct ResizeFlags {
  input::InputRequest input;
  std::string memory;
  std::string sockets;
  std::string instancetype;
  std::string overhead;
  std::string output = "text";
  std::string timeout;
  bool dryRun = false;
  bool inPlaceOnly = false;
  bool allowRestart = false;
  bool force = false;
  bool noWait = false;
};

Result<SizeFlags> sizesOf(const ResizeFlags& flags) {
  auto sizes = readSizeFlags(flags.memory, flags.sockets, flags.overhead);
  if (!sizes) return sizes;
  if (!sizes->memory && !sizes->overhead && !sizes->sockets && flags.instancetype.empty())
    return fail("say what to change: --memory, --sockets, --instancetype or --overhead");
  if (!flags.dryRun && flags.input.hasFiles())
    return fail("{} needs --dry-run: vmfit does not edit files", flags.input.files.empty() ? "-k" : "-f");
  if (!flags.dryRun && !isPlainOutput(flags.output)) return fail("-o {} needs --dry-run", flags.output);
  if (!flags.input.hasFiles() && flags.input.names.empty()) return fail("name a VM, as in vm/db");
  return sizes;
}

Result<const api::Workload*> theOneVm(const input::LoadedInput& loaded) {
  std::vector<const api::Workload*> vms = loaded.workloads;
  std::erase_if(vms, [](const api::Workload* each) {
    return each->meta.ref.kind != "VirtualMachine" && each->meta.ref.kind != "VirtualMachineInstance";
  });
  if (vms.empty())
    return fail("there is no VirtualMachine or VMI to resize; a pool is resized through its template");
  if (vms.size() > 1) return fail("resize takes one VM, and there are {}; name one, as in vm/db", vms.size());
  if (vms.front()->ownerKind == "VirtualMachine")
    return fail("resize its VirtualMachine: vm/{}", vms.front()->ownerName);
  return vms.front();
}

/// Owners of VMs may not read the webhook's configuration, and files seldom hold it.
void assumeController(sizing::Environment& env, bool fromCluster) {
  const bool hidden = std::ranges::any_of(env.unseen, [](const std::string& each) {
    return each.find(kube::kMutatingWebhooks.plural) != std::string::npos;
  });
  if (env.context->installation() || (fromCluster && !hidden)) return;
  env.vmfit = api::Installation{.agent = true, .inPlace = {.overhead = true, .guest = true}};
  std::erase_if(env.assumptions, [](const std::string& each) { return each.starts_with("vmfit's webhook"); });
  env.assumptions.emplace_back("vmfit is installed with resize.writeStatus, and without resize.shrink");
}

bool takesRestart(const resize::Forecast& forecast) {
  return forecast.route == Route::Restart && forecast.cause.reason != api::ResizeReason::Stopped;
}

/// Why the flags do not let this go ahead.
Result<void> permits(const ResizeFlags& flags, const resize::Forecast& forecast) {
  const bool restarts = takesRestart(forecast);
  if (forecast.route == Route::Never) return fail("Nothing was changed.");
  if (flags.inPlaceOnly && (restarts || forecast.route == Route::Migration))
    return fail("Nothing was changed, because of --in-place-only.");
  if (restarts && !flags.allowRestart) {
    return fail("Nothing was changed. --allow-restart edits the VM all the same.{}",
                forecast.cause.reason == api::ResizeReason::OwnResources
                    ? " To resize it live in future, take those fields out, or set them for its largest size."
                    : "");
  }
  if (!forecast.hazards.empty() && !flags.force) return fail("Nothing was changed. --force takes that risk.");
  return {};
}

kube::Address addressOf(const api::Workload& workload) {
  return {workload.vm()->bare ? kube::kVirtualMachineInstances : kube::kVirtualMachines, workload.meta.ref.ns,
          workload.meta.ref.name};
}

Result<std::string> readGitOpsTool(kube::Client& client, const api::Workload& workload) {
  const auto object = client.get(addressOf(workload));
  if (!object) return fail(object.error());
  return api::readWith(api::gitOpsToolOf, object->root());
}

void printForecast(const resize::ResizeReport& report, std::string_view output) {
  if (output == "patch") {
    fmt::print(stderr, "{}", toText(report, {}));
    if (!report.patch.empty()) console::print(render::yamlOf(report.patch));
  } else if (isPlainOutput(output)) {
    console::print(toText(report, console::standardOutput()));
  } else {
    console::print(output == "json" ? toJson(report) : render::yamlOf(toJson(report)));
  }
}

Result<int> carryOut(kube::Client& client, const ResizeFlags& flags, const api::Workload& workload,
                     const resize::Observed* running, const resize::Forecast& forecast,
                     std::chrono::seconds timeLimit) {
  const auto start = std::chrono::steady_clock::now();
  const render::Terminal terminal = console::standardOutput();
  const auto tell = [&](std::string_view news) {
    const std::chrono::duration<double> passed = std::chrono::steady_clock::now() - start;
    console::print(terminal.paragraph(fmt::format("{:5.1f} s  ", passed.count()), news, render::Tone::Faint));
    console::flushOutput();
  };
  // The same edit again would change nothing, and so would not be tried.
  const bool repeats = running && running->record && running->record->resize.asked == forecast.to;
  const std::string retry = repeats ? kube::toTimestamp(std::chrono::system_clock::now()) : "";
  const api::Vm& vm = *workload.vm();
  const auto patched =
      client.patch(addressOf(workload), kube::PatchType::Merge, api::resizePatch(vm, forecast.edit, retry));
  for (const std::string& warning : client.takeWarnings())
    console::printNote("the cluster warns: " + warning);
  if (!patched) return fail(patched.error());
  console::print("\n");
  tell("The VM is edited.");
  if (flags.noWait || (forecast.route != Route::InPlace && forecast.route != Route::Migration)) return Fine;

  const Result<std::string> edit = api::readWith(
      [&](const api::Field& object) {
        return vm.bare ? resize::requestFor(api::readInstance(object), {}) : api::readMachine(object).request;
      },
      patched->root());
  if (!edit) return fail(edit.error());
  const Result<void> done =
      awaitResize(client, {*running, forecast.from, forecast.to, *edit, timeLimit}, tell);
  if (!done) console::printError(done.error().message);
  return done ? Fine : Found;
}

/// Prints the forecast, and edits the VM if nothing speaks against that. `client` is null for files.
Result<int> act(kube::Client* client, const ResizeFlags& flags, const api::Workload& workload,
                const resize::Observed* running, resize::ResizeReport report,
                std::chrono::seconds timeLimit) {
  resize::Forecast& forecast = report.forecast;
  const bool possible = forecast.route != Route::Never;
  const Result<std::string> tool = client && possible ? readGitOpsTool(*client, workload) : "";
  if (!tool) return fail(tool.error());
  if (!tool->empty())
    forecast.warnings.push_back(
        fmt::format("{} manages this VM, and will revert an edit that is not in Git.", *tool));
  if (possible) report.patch = api::resizePatch(*workload.vm(), forecast.edit);
  printForecast(report, flags.output);

  Result<void> permitted = permits(flags, forecast);
  const bool leftToGit = !tool->empty() && !flags.dryRun && !flags.force;
  if (leftToGit && forecast.route != Route::Nothing) {
    console::print("\n" + render::yamlOf(report.patch));
    permitted = fail("Nothing was changed. Commit this patch instead; --force edits the VM all the same.");
  }
  if (!console::flushOutput()) return Failed;
  if (!permitted && !flags.dryRun) console::printNote(permitted.error().message);
  if (flags.dryRun && takesRestart(forecast) && !flags.allowRestart)
    console::printNote("A resize that takes a restart is refused without --allow-restart.");
  if (!permitted) return Found;
  if (!client || flags.dryRun || leftToGit) return Fine;
  return carryOut(*client, flags, workload, running, forecast, timeLimit);
}

Result<resize::Forecast> forecastFor(const ResizeFlags& flags, const SizeFlags& sizes,
                                     const api::Workload& workload, const resize::Observed* running,
                                     input::LoadedInput& loaded) {
  auto request = requestFor(sizes, workload, running, loaded.env);
  if (!request) return fail(request.error());
  if (!flags.instancetype.empty()) request->instancetype = flags.instancetype;
  std::vector<const api::Workload*> neighbours = loaded.sizable;
  std::erase(neighbours, &workload);
  auto forecast = resize::forecastResize(workload, running, neighbours, *request, loaded.env);
  if (forecast && forecast->route == Route::Migration && !loaded.env.knowsKubeVirt())
    loaded.env.assumptions.emplace_back("LiveMigrate is among KubeVirt's workloadUpdateMethods");
  return forecast;
}

/// Only a growth is worth reading the whole cluster for.
void warnOfDrain(const ResizeFlags& flags, const input::LoadedInput& loaded, const api::Workload& workload,
                 resize::Forecast& forecast) {
  const bool grows = forecast.to.guest > forecast.from.guest || forecast.to.sockets > forecast.from.sockets;
  if (!grows || forecast.route == Route::Never || workload.stopped || loaded.env.context->nodes().size() < 2)
    return;
  std::unique_ptr<input::LoadedInput> whole;
  if (!flags.input.hasFiles() || flags.input.live) {
    input::InputRequest request = flags.input;
    request.reach = input::Reach::Drains;
    whole = input::loadInput(request);
    if (!whole)
      return forecast.warnings.push_back("Whether its node could still be drained was not checked.");
  }
  auto warning = resize::drainWarning(workloadSetOf(whole ? *whole : loaded), workload, forecast.edit);
  if (warning && *warning) forecast.warnings.push_back(std::move(**warning));
}

Result<int> runResize(const ResizeFlags& flags) {
  const auto sizes = sizesOf(flags);
  if (!sizes) return fail(sizes.error());
  std::chrono::seconds timeLimit = std::chrono::minutes(10);
  if (const auto read = readDuration("--timeout", flags.timeout, std::chrono::seconds(1), timeLimit); !read)
    return fail(read.error());
  StatusInFiles statuses;
  input::InputRequest request = flags.input;
  request.alsoRead = std::bind_front(&StatusInFiles::add, &statuses);
  const std::unique_ptr<input::LoadedInput> loaded = input::loadInput(request);
  if (!loaded || !loaded->input.problems.empty()) return Failed;
  const auto workload = theOneVm(*loaded);
  if (!workload) return fail(workload.error());
  if (const auto& present = (*workload)->vm()->instancetype; present && !flags.instancetype.empty()) {
    const auto known = requireInstancetype({.name = flags.instancetype, .namespaced = present->namespaced},
                                           (*workload)->meta.ref.ns, loaded->env);
    if (!known) return fail(known.error());
  }
  assumeController(loaded->env, !flags.input.hasFiles() || flags.input.live);

  std::optional<kube::Client> client;
  if (!flags.input.hasFiles()) {
    auto config = kube::loadConfig(flags.input.connection);
    if (!config) return fail(config.error());
    client.emplace(std::move(*config));
  }
  const Result<std::optional<resize::Observed>> observed =
      client ? readRunning(*client, (*workload)->meta.ref) : statuses.running(**workload, *loaded);
  if (!observed) return fail(observed.error());
  const resize::Observed* running = *observed ? &**observed : nullptr;
  auto forecast = forecastFor(flags, *sizes, **workload, running, *loaded);
  if (!forecast) return fail(forecast.error());
  if (client && running) {
    const Result<void> applied = applyExternalQuotas(*client, *running, *forecast, loaded->env.assumptions);
    if (!applied) return fail(applied.error());
  }
  warnOfDrain(flags, *loaded, **workload, *forecast);
  return act(client ? &*client : nullptr, flags, **workload, running,
             {(*workload)->meta.ref, std::move(*forecast), "", loaded->env.assumptions}, timeLimit);
}

}  // namespace

Command resizeCommand() {
  const auto flags = std::make_shared<ResizeFlags>();
  const std::string size = "Size";
  Command command{
      .name = "resize",
      .summary = "Change a running VM, or say what a change would take",
      .footer =
          "Examples:\n"
          "  vmfit resize vm/db --memory 16Gi --sockets 8\n"
          "  vmfit resize vm/db --memory +4Gi\n"
          "  vmfit resize vm/db --overhead 512Mi\n"
          "  vmfit resize -f db.yaml --memory 16Gi --dry-run -o patch\n\n"
          "Exit status: 0 once the guest has the size, or if the edit is all that was asked for\n"
          "(--no-wait, --allow-restart, a stopped VM); 1 if it is refused or fails; 2 for bad\n"
          "usage or input. A dry run exits with 1 if the resize would be refused, as one that\n"
          "takes a restart is without --allow-restart. -f is only for --dry-run.",
      .flags = {{"--memory",
                 &flags->memory,
                 "The guest's memory; +4Gi and -4Gi are relative",
                 "QUANTITY",
                 {},
                 size},
                {"--sockets", &flags->sockets, "Its CPU sockets; +2 is two more", "N", {}, size},
                {"--instancetype", &flags->instancetype, "For a VM that has one", "NAME", {}, size},
                {"--overhead",
                 &flags->overhead,
                 "Memory for the pod alone; 0 takes it away",
                 "QUANTITY",
                 {},
                 size},
                {"--dry-run", &flags->dryRun, "Only say what would happen"},
                {"-o,--output",
                 &flags->output,
                 "With --dry-run: text, json, yaml or patch",
                 "FORMAT",
                 {"text", "table", "json", "yaml", "patch"}},
                {"--in-place-only", &flags->inPlaceOnly, "Refuse if it is known to take a migration"},
                {"--allow-restart", &flags->allowRestart, "Edit the VM even if it takes a restart"},
                {"--force", &flags->force, "Accept an unchecked shrink, an eviction or a revert from Git"},
                {"--no-wait", &flags->noWait, "Return once the VM is edited"},
                {"--timeout", &flags->timeout, "How long to wait (default 10m)", "TIME"}},
      .run = [flags] { return exitStatusOf(runResize(*flags)); }};
  for (Flag& flag : inputFlags(flags->input)) {
    const bool applies = flag.names != "-A,--all-namespaces" && flag.names != "--kata-config";
    if (applies) command.flags.push_back(std::move(flag));
  }
  return command;
}

}  // namespace vmfit::cli
