#include <algorithm>
#include <memory>
#include <mutex>

#include "app/cli/flag_values.h"
#include "app/cli/input_flags.h"
#include "core/base/text.h"
#include "io/console/output.h"
#include "io/input/cluster_input.h"
#include "io/input/loaded_input.h"
#include "query/why/output.h"

namespace vmfit::cli {
namespace {

using api::ObjectRef;
using why::Evidence;

constexpr kube::Resource kNewerEvents{"events.k8s.io/v1", "Event", "events"};
constexpr kube::Resource kMigrations{"kubevirt.io/v1", "VirtualMachineInstanceMigration",
                                     "virtualmachineinstancemigrations"};

struct WhyFlags {
  input::InputRequest input;
  std::string output = "text";
};

/// Fetches from a cluster what bears on one VM or pod.
class EvidenceFetcher {
 public:
  EvidenceFetcher(input::ClusterInput& cluster, Evidence& evidence, std::vector<std::string>& forbidden)
      : cluster_(&cluster), evidence_(&evidence), forbidden_(&forbidden) {}

  Result<void> fetchAbout(ObjectRef subject) {
    subject.ns = cluster_->defaultNamespace();
    fetch(kube::kKillRecords);
    if (subject.kind == "Pod") {
      fetch(kube::kPods, subject.name);
      subject = why::subjectBehind(subject, *evidence_);
    }
    if (subject.kind != "Pod") {
      for (const kube::Resource& resource :
           {kube::kVirtualMachines, kube::kVirtualMachineInstances, kube::kInstanceRecords}) {
        fetch(resource, subject.name);
      }
      fetch(kube::kPods, "", "kubevirt.io=virt-launcher");
      fetch(kMigrations);
    }
    // The Events of a pod that has gone can be told only by its name, so all are read.
    if (!fetch(kube::kEvents) && fetch(kNewerEvents)) std::erase(*forbidden_, kube::kEvents.kind);
    if (failure_) return fail(*failure_);
    return cluster_->readContextOfWorkloads();
  }

 private:
  /// False if that is forbidden.
  bool fetch(const kube::Resource& resource, const std::string& name = "", const std::string& labels = "") {
    if (failure_) return true;
    const api::Origin origin{.apiVersion = resource.apiVersion, .kind = resource.kind, .accepted = true};
    const auto take = [&](const manifest::Value& object) {
      if (const Result<void> added = evidence_->add(object, origin); !added)
        console::printWarning(added.error().message, {});
      if (const api::Kind* kind = name.empty() ? nullptr : api::kindNamed(resource.kind))
        cluster_->take(*kind, object);
    };
    kube::Client& client = cluster_->client();
    const std::string& ns = cluster_->defaultNamespace();
    const kube::Reply<void> reply =
        name.empty() ? client.list({resource, ns, labels}, take).map([](const std::string&) {})
                     : client.get({resource, ns, name}).map([&](const manifest::Document& found) {
                         take(found.root());
                       });
    if (reply || reply.error().isNotFound()) return true;
    if (!reply.error().isForbidden()) {
      failure_ =
          Error{fmt::format("cannot read {} from the cluster: {}", resource.plural, reply.error().message)};
    } else if (std::ranges::count(*forbidden_, resource.kind) == 0) {
      forbidden_->emplace_back(resource.kind);
    }
    return false;
  }

  input::ClusterInput* cluster_;
  Evidence* evidence_;
  std::vector<std::string>* forbidden_;
  std::optional<Error> failure_;
};

Result<ObjectRef> namedSubject(const std::vector<std::string>& arguments) {
  const Result<input::Selection> selection = input::parseSelection(arguments, "");
  if (!selection) return fail(selection.error());
  if (selection->names.size() == 1 && !selection->names[0].name.empty()) {
    const auto& [kind, name] = selection->names[0];
    if (kind->name == "VirtualMachine" || kind->name == "VirtualMachineInstance" || kind->name == "Pod") {
      return ObjectRef{std::string(kind->name), "", name};
    }
  }
  return fail("name one vm/NAME, vmi/NAME or pod/NAME");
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
                !asked.empty()        ? " in the namespace " + asked
                : flags.files.empty() ? " in the current namespace"
                                      : "",
                forbidden.empty() ? "" : fmt::format("; not allowed to read {}", joined(forbidden)));
  }
  subject.ns = namespaces.front();
  return why::subjectBehind(subject, evidence);
}

Result<int> why(const WhyFlags& flags) {
  const Result<ObjectRef> named = namedSubject(flags.input.names);
  if (!named) return fail(named.error());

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
    return EvidenceFetcher(cluster, evidence, forbidden).fetchAbout(*named);
  };
  const auto loaded = input::loadInput(request);
  if (!loaded) return Failed;

  const Result<why::Diagnosis> found =
      locate(*named, flags.input, evidence, forbidden).and_then([&](const ObjectRef& subject) {
        return why::diagnose(subject, evidence, loaded->input.inventory.workloads, loaded->env);
      });
  if (!found) return fail(found.error());
  const auto format = dataFormatOf(flags.output);
  console::print(format ? why::whyData(*found, forbidden, *format)
                        : why::whyText(*found, forbidden, console::standardOutput()));
  if (!loaded->input.problems.empty()) return Failed;
  return found->causes.empty() ? Fine : Found;
}

}  // namespace

Command whyCommand() {
  const auto flags = std::make_shared<WhyFlags>();
  Command command{.name = "why",
                  .summary = "Why did it die, or not start, migrate or resize?",
                  .footer = R"(Examples:
  vmfit why vm/db -n shop
  vmfit why pod/builder-0 -o json
  kubectl get events,pods,vm,vmi,killrecords -o yaml > saved.yaml
  vmfit why vm/db -f saved.yaml

Exit status: 0 no cause found, 1 a cause found, 2 bad usage, unreadable input
or no trace of the object.)",
                  .flags = inputFlags(flags->input),
                  .run = [flags] { return exitStatusOf(why(*flags)); }};
  std::erase_if(command.flags, [](const Flag& flag) {
    return flag.names.starts_with("-A") || flag.names.starts_with("-l");
  });
  command.flags.front().help = "vm/NAME, vmi/NAME, or pod/NAME for Kata";
  command.flags.push_back(
      {"-o,--output", &flags->output, "text, json or yaml", "FORMAT", {"text", "table", "json", "yaml"}});
  return command;
}

}  // namespace vmfit::cli
