#include "cli/scene.h"

#include <algorithm>
#include <functional>
#include <set>

#include "cli/cluster_input.h"
#include "cli/layering.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "kube/system.h"
#include "report/list_writer.h"
#include "sizing/workload.h"
#include "units/text.h"

namespace vmfit::cli {
namespace {

Result<InputOptions> inputOptionsOf(const SceneFlags& flags, const std::string& defaultNamespace) {
  InputOptions options{.paths = flags.files,
                       .recursive = flags.recursive,
                       .alsoRead = flags.alsoRead,
                       .defaultNamespace = defaultNamespace};
  for (const std::string& parameter : flags.parameters) {
    const auto equals = parameter.find('=');
    if (equals == 0 || equals == std::string::npos) return fail("-p takes NAME=VALUE");
    options.parameters[parameter.substr(0, equals)] = parameter.substr(equals + 1);
  }
  return options;
}

/// Prints its own error, which has a file and a line.
bool readKataConfig(const std::string& argument, std::vector<sizing::KataOptions::File>& files) {
  // A class cannot have a slash in its name, so a path may have an equals sign.
  const auto equals = argument.find('=');
  const bool named = equals < argument.find('/');
  const auto path = std::make_shared<const std::string>(named ? argument.substr(equals + 1) : argument);
  auto config =
      kube::readFile(*path).and_then([](const std::string& text) { return model::parseKataConfig(text); });
  if (!config) {
    printError(config.error().message, {path, config.error().line});
    return false;
  }
  files.push_back({named ? argument.substr(0, equals) : "", std::move(*config)});
  return true;
}

/// What was skipped and might still change the answer.
void noteSkipped(const Input& input, std::vector<std::string>& unseen) {
  const model::Context& context = input.inventory.context;
  if (input.skipped.contains("HyperConverged") && !context.kubevirt()) {
    unseen.emplace_back("the HyperConverged object changes no size; give the KubeVirt object that it makes");
  }
  const bool skippedPods = std::ranges::any_of(input.skipped, [](const auto& each) {
    const model::Kind* kind = model::kindNamed(each.first);
    return kind != nullptr && kind->workload;
  });
  const auto hasQuotaWithoutStatus = [&](const model::Workload& workload) {
    return std::ranges::any_of(context.in(workload.meta.ref.ns).quotas,
                               [](const auto& quota) { return !quota.used; });
  };
  if (skippedPods && std::ranges::any_of(input.inventory.workloads, hasQuotaWithoutStatus)) {
    unseen.emplace_back(
        "pods that are neither VMs nor Kata pods use no quota; a quota's status.used would count them");
  }
}

/// Bases and overlays in one folder tree give an object twice, and then their order decides.
void warnOfRepeats(const Scene& scene) {
  const auto warn = [](const model::Meta& meta) {
    printWarning(fmt::format("{} is given again, and this one counts", report::describe(meta.ref)),
                 meta.source);
  };
  for (const model::Meta& meta : scene.input.inventory.repeated) warn(meta);
  std::set<std::reference_wrapper<const model::ObjectRef>, std::less<model::ObjectRef>> underQuota;
  for (const model::Workload* workload : scene.sizable) {
    const model::ObjectRef& ref = workload->meta.ref;
    const bool shares = workload->hasFixedName() && !scene.env.context->in(ref.ns).quotas.empty();
    if (shares && !underQuota.insert(ref).second) warn(workload->meta);
  }
}

void reportUnknownParameters(Scene& scene, const SceneFlags& flags,
                             const std::vector<const Scene*>& searched) {
  std::vector<std::string_view> declared;
  bool anyFiles = false;
  for (const Scene* each : searched) {
    if (!each->input.parameters) continue;
    anyFiles = true;
    declared.insert(declared.end(), each->input.parameters->begin(), each->input.parameters->end());
  }
  if (!anyFiles) return;
  const InputOptions given = inputOptionsOf(flags, "").value();
  for (const auto& [name, value] : given.parameters) {
    if (std::ranges::count(declared, name) > 0) continue;
    const auto meant = nearest(name, declared);
    scene.input.problems.push_back(
        {{},
         fmt::format("-p {}: no Template in the input has this parameter{}", name,
                     meant.empty() ? "" : fmt::format("; did you mean {}?", meant))});
    printError(scene.input.problems.back().message);
  }
}

/// Returns what the cluster would not show.
Result<std::vector<std::string>> gather(const SceneFlags& flags, const Selection& selection,
                                        const Scene* beneath, Input& input) {
  const bool fromFiles = !flags.files.empty();
  if (beneath && !fromFiles) {
    input.inventory.context = beneath->input.inventory.context;
    return {};
  }
  std::optional<ClusterInput> cluster;
  if ((!fromFiles && !flags.offline) || flags.live) {
    auto config = kube::loadConfig(flags.connection);
    if (!config)
      return fail("{}{}", config.error().message,
                  fromFiles ? "" : "; to read manifests instead, use -f FILE");
    cluster.emplace(std::move(*config), input);
  }
  const std::string named = flags.connection.ns.empty() ? "default" : flags.connection.ns;
  const std::string& ns = cluster ? cluster->defaultNamespace() : named;
  if (fromFiles) {
    auto options = inputOptionsOf(flags, ns);
    if (!options) return fail(options.error());
    if (beneath) options->beneath = &beneath->input.inventory.context;
    input = readInput(*options);
    if (beneath) inheritStatus(input.inventory, beneath->input.inventory);
  }
  if (flags.imagined) input.inventory.workloads.emplace_back(*flags.imagined).meta.ref.ns = ns;
  if (!cluster) return {};
  const auto read = fromFiles           ? cluster->readContextOfWorkloads()
                    : flags.readCluster ? flags.readCluster(*cluster)
                                        : cluster->readEverything(selection, flags.allNamespaces);
  if (!read) return fail(read.error());
  return cluster->unseen();
}

}  // namespace

std::vector<Flag> SceneFlags::describe() {
  const std::string input = "Input";
  std::vector<Flag> flags{
      {"NAME", &names, "Only these, such as vm/db, from -f or the cluster", " "},
      {"-f,--filename", &files, "A file, a folder, or - for standard input", "PATH", {}, input},
      {"-R,--recursive", &recursive, "Descend into the folders given with -f", "", {}, input},
      {"-n,--namespace",
       &connection.ns,
       "The namespace to read, or of objects without one",
       "NAME",
       {},
       input},
      {"-A,--all-namespaces", &allNamespaces, "Read every namespace of the cluster", "", {}, input},
      {"-l,--selector", &selector, "Only workloads with these labels", "QUERY", {}, input},
      {"--live", &live, "With -f: take the context from the cluster", "", {}, input},
      {"-p,--param", &parameters, "A parameter of an OpenShift Template", "NAME=VALUE", {}, input},
      {"--kubevirt-version", &kubevirtVersion, "Such as 1.8.4, v1.9 or main", "RELEASE", {}, input},
      {"--kata-config",
       &kataConfigs,
       "Kata's configuration.toml, for one class or all",
       "[CLASS=]FILE",
       {},
       input}};
  std::ranges::move(connectionFlags(connection), std::back_inserter(flags));
  return flags;
}

std::int64_t Scene::skipped() const {
  std::size_t count = 0;
  for (const auto& [kind, objects] : input.skipped) count += objects;
  return static_cast<std::int64_t>(count);
}

void Scene::addProblem(const model::Workload& workload, const Error& error) {
  const Problem& problem = input.problems.emplace_back(Problem{
      workload.meta.source, fmt::format("{}: {}", report::describe(workload.meta.ref), error.message)});
  printError(problem.message, problem.source);
}

std::unique_ptr<Scene> loadLayer(const SceneFlags& flags, const Scene* beneath) {
  const auto giveUp = [](const Error& error, const model::Source& source = {}) {
    printError(error.message, source);
    return nullptr;
  };
  sizing::EnvironmentOptions options{
      .release = flags.kubevirtVersion,
      .policiesImplyVmfit = (!flags.files.empty() || beneath != nullptr) && !flags.live};
  if (!options.release.empty()) {
    if (const auto release = sizing::releaseNamed(options.release); !release) return giveUp(release.error());
  }
  for (const std::string& argument : flags.kataConfigs) {
    if (!readKataConfig(argument, options.kataFiles)) return nullptr;
  }
  const auto selection = parseSelection(flags.names, flags.selector);
  if (!selection) return giveUp(selection.error());

  auto scene = std::make_unique<Scene>();
  const model::Inventory& inventory = scene->input.inventory;
  auto unseen = gather(flags, *selection, beneath, scene->input);
  for (const Problem& problem : scene->input.problems) printError(problem.message, problem.source);
  if (!unseen) return giveUp(unseen.error());
  options.unseen = std::move(*unseen);
  if (beneath)
    options.unseen.insert(options.unseen.end(), beneath->env.unseen.begin(), beneath->env.unseen.end());
  noteSkipped(scene->input, options.unseen);
  auto env = sizing::makeEnvironment(inventory.context, options);
  if (!env) return giveUp(env.error(), inventory.context.kubevirts().back().meta.source.at(env.error().line));
  scene->env = std::move(*env);

  for (const auto* workload : layeredWorkloads(inventory, beneath ? &beneath->input.inventory : nullptr)) {
    if (sizing::isSizable(*workload, scene->env)) {
      scene->sizable.push_back(workload);
      if (selection->includes(workload->meta)) scene->workloads.push_back(workload);
    } else {
      ++scene->input.skipped[workload->meta.ref.kind];
    }
  }
  if (!beneath) warnOfRepeats(*scene);
  return scene;
}

void reportMissing(Scene& scene, const SceneFlags& flags, const std::vector<const Scene*>& searched) {
  reportUnknownParameters(scene, flags, searched);
  const Selection selection = parseSelection(flags.names, flags.selector).value();
  std::map<std::string, std::size_t> misses;
  for (const Scene* each : searched) {
    const auto names = selection.missingFrom(each->input.inventory.workloads);
    for (const std::string& name : std::set(names.begin(), names.end())) {
      if (++misses[name] < searched.size()) continue;
      scene.input.problems.push_back({{}, fmt::format("{} was not found, or is no VM or Kata pod", name)});
      printError(scene.input.problems.back().message);
    }
  }
}

std::unique_ptr<Scene> loadScene(const SceneFlags& flags) {
  auto scene = loadLayer(flags, nullptr);
  if (scene) reportMissing(*scene, flags, {scene.get()});
  return scene;
}

std::string Scene::describeSkipped() const {
  constexpr std::size_t kMostKinds = 6;
  std::vector<std::string> kinds;
  for (const auto& [kind, count] : input.skipped) {
    if (kinds.size() <= kMostKinds)
      kinds.push_back(kinds.size() < kMostKinds ? fmt::format("{} {}", count, kind) : "more");
  }
  return joined(kinds);
}

void printNothingFound(const Scene& scene) {
  printError(fmt::format("found no VM and no Kata pod{}",
                         scene.skipped() == 0 ? "" : "; skipped " + scene.describeSkipped()));
}

}  // namespace vmfit::cli
