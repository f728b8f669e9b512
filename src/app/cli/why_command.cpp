#include <algorithm>
#include <chrono>
#include <memory>
#include <mutex>

#include "app/cli/all_cores.h"
#include "app/cli/flag_values.h"
#include "app/cli/input_flags.h"
#include "app/cli/why_fetcher.h"
#include "core/base/text.h"
#include "io/console/output.h"
#include "io/input/loaded_input.h"
#include "io/kube/clock.h"
#include "query/why/output.h"

namespace vmfit::cli {
namespace {

using api::ObjectRef;
using why::Evidence;

struct WhyFlags {
  input::InputRequest input;
  std::string output = "text";
};

Result<ObjectRef> namedSubject(const std::vector<std::string>& arguments) {
  // A DataVolume is no workload, so `parseSelection` does not know it.
  const std::string spelling = joined(arguments, "/");
  std::string_view rest = spelling;
  std::string_view type = takeUntil(rest, '/');
  if (isAnyOf(lowercase(takeUntil(type, '.')), {"dv", "dvs", "datavolume", "datavolumes"}) && !rest.empty() &&
      rest.find('/') == std::string_view::npos)
    return ObjectRef{"DataVolume", "", std::string(rest)};

  const Result<input::Selection> selection = input::parseSelection(arguments, "");
  if (!selection) return fail(selection.error());
  if (selection->names.size() == 1 && !selection->names[0].name.empty()) {
    const auto& [kind, name] = selection->names[0];
    if (kind->name == "VirtualMachine" || kind->name == "VirtualMachineInstance" || kind->name == "Pod") {
      return ObjectRef{std::string(kind->name), "", name};
    }
  }
  return fail("name one vm/NAME, vmi/NAME, pod/NAME or dv/NAME; or none, to list all that is in trouble");
}

/// Saved files may be of any namespace, so -n is needed only where the name is in several.
Result<ObjectRef> locate(ObjectRef subject, const input::InputRequest& flags, const Evidence& evidence,
                         std::span<const std::string> forbidden) {
  std::vector<std::string> namespaces = why::namespacesOf(subject, evidence);
  const std::string& asked = flags.connection.ns;
  if (!asked.empty()) std::erase_if(namespaces, [&](const std::string& ns) { return ns != asked; });
  if (namespaces.size() > 1) {
    return fail("{} is in the namespaces {}; choose one with -n", render::describe(subject),
                joined(namespaces));
  }
  if (namespaces.empty()) {
    return fail("found no trace of {}{}: no such object, pod, Event or KillRecord{}",
                render::describe(subject),
                !asked.empty()      ? " in the namespace " + asked
                : !flags.hasFiles() ? " in the current namespace"
                                    : "",
                forbidden.empty() ? "" : fmt::format("; not allowed to read {}", joined(forbidden)));
  }
  subject.ns = namespaces.front();
  return why::subjectBehind(subject, evidence);
}

template <typename Answer>
void printAnswer(const Answer& answer, std::span<const std::string> forbidden, const WhyFlags& flags) {
  const auto format = dataFormatOf(flags.output);
  console::print(format ? why::whyData(answer, forbidden, *format)
                        : why::whyText(answer, forbidden, console::standardOutput()));
}

Result<int> explainOne(const ObjectRef& named, const Evidence& evidence, const input::LoadedInput& loaded,
                       std::span<const std::string> forbidden, const WhyFlags& flags) {
  const Result<why::Diagnosis> found =
      locate(named, flags.input, evidence, forbidden).and_then([&](const ObjectRef& subject) {
        return why::diagnose(subject, evidence, loaded.input.inventory.workloads, loaded.env);
      });
  if (!found) return fail(found.error());
  printAnswer(*found, forbidden, flags);
  if (!loaded.input.problems.empty()) return Failed;
  return found->causes.empty() ? Fine : Found;
}

Result<int> listAll(const Evidence& evidence, const input::LoadedInput& loaded,
                    std::span<const std::string> forbidden, const WhyFlags& flags) {
  why::SurveyOptions options{.ns = flags.input.allNamespaces ? "" : flags.input.connection.ns};
  if (!flags.input.hasFiles()) {
    options.now = presentTime();
    options.hasAllVms = std::ranges::none_of(forbidden, [](const std::string& kind) {
      return isAnyOf(kind, {"VirtualMachine", "VirtualMachineInstance"});
    });
  }
  const Result<why::Survey> survey =
      checked([&] { return why::survey(evidence, workloadSetOf(loaded), options, onAllCores("Examining")); });
  if (!survey) return fail(survey.error());
  for (const auto& [ref, error] : survey->failures)
    console::printError(fmt::format("{}: {}", render::describe(ref), error.message));
  if (survey->examined == 0 && survey->failures.empty()) {
    const std::string& ns = options.ns.empty() ? loaded.onlyNamespace : options.ns;
    return fail("found no VM, Kata pod or DataVolume{}{}", ns.empty() ? "" : " in the namespace " + ns,
                forbidden.empty() ? "" : fmt::format("; not allowed to read {}", joined(forbidden)));
  }
  printAnswer(*survey, forbidden, flags);
  if (!loaded.input.problems.empty() || !survey->failures.empty()) return Failed;
  return survey->groups.empty() ? Fine : Found;
}

Result<int> why(const WhyFlags& flags) {
  std::optional<ObjectRef> named;
  if (!flags.input.names.empty()) {
    Result<ObjectRef> subject = namedSubject(flags.input.names);
    if (!subject) return fail(subject.error());
    if (flags.input.allNamespaces && !flags.input.hasFiles())
      return fail("-A lists all that is in trouble, and takes no name; for one object, use -n NAMESPACE");
    named = std::move(*subject);
  }

  Evidence evidence;
  std::mutex evidenceMutex;
  std::vector<std::string> forbidden;
  input::InputRequest request = flags.input;
  request.names.clear();
  request.reach = input::Reach::Room;
  request.alsoRead = [&](const manifest::Value& object, const api::Origin& origin) {
    const std::scoped_lock lock(evidenceMutex);
    return evidence.add(object, origin);
  };
  request.readCluster = [&](input::ClusterInput& cluster) {
    EvidenceFetcher fetcher(cluster, request.allNamespaces ? "" : cluster.defaultNamespace(), evidence,
                            forbidden);
    return named ? fetcher.fetchAbout(*named) : fetcher.fetchAll();
  };
  const auto loaded = input::loadInput(request);
  if (!loaded) return Failed;
  return named ? explainOne(*named, evidence, *loaded, forbidden, flags)
               : listAll(evidence, *loaded, forbidden, flags);
}

}  // namespace

Command whyCommand() {
  const auto flags = std::make_shared<WhyFlags>();
  Command command{.name = "why",
                  .summary = "Why did it die, or not start, migrate or resize?",
                  .footer = R"(Examples:
  vmfit why vm/db -n shop
  vmfit why pod/builder-0 -o json
  vmfit why -A
  kubectl get events,pods,vm,vmi,killrecords -o yaml > saved.yaml
  vmfit why vm/db -f saved.yaml

With no name, it lists all that is in trouble, grouped by cause.
Exit status: 0 no cause found, 1 a cause found, 2 bad usage, unreadable input
or no trace of the object.)",
                  .flags = inputFlags(flags->input),
                  .run = [flags] { return exitStatusOf(why(*flags)); }};
  std::erase_if(command.flags, [](const Flag& flag) { return flag.names.starts_with("-l"); });
  command.flags.front().help = "vm/NAME, vmi/NAME, pod/NAME or dv/NAME";
  command.flags.push_back(
      {"-o,--output", &flags->output, "text, json or yaml", "FORMAT", {"text", "table", "json", "yaml"}});
  return command;
}

}  // namespace vmfit::cli
