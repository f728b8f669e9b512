#include "io/input/cluster_input.h"

#include <algorithm>

#include "core/sizing/kata/profile.h"
#include "io/console/progress.h"
#include "io/input/layering.h"

namespace vmfit::input {
namespace {

using api::Kind;

kube::Resource resourceOf(const Kind& kind) { return {kind.apiVersion, kind.name, kind.plural}; }

/// The queries that fetch one kind of context for these namespaces.
std::vector<kube::Query> contextQueries(const Kind& kind, const std::set<std::string>& namespaces) {
  kube::Query query{resourceOf(kind)};
  if (kind.name == "MutatingWebhookConfiguration") query.labelSelector = "app.kubernetes.io/name=vmfit";
  if (kind.name == "Pod") query.labelSelector = "kubevirt.io=virt-launcher";
  if (!kind.namespaced || kind.name == "KubeVirt") return {query};
  std::vector<kube::Query> queries;
  for (const std::string& ns : namespaces) queries.emplace_back(query).ns = ns;
  return queries;
}

}  // namespace

void ClusterInput::take(const Kind& kind, const manifest::Value& object) {
  console::showProgress("Reading the cluster", ++taken_);
  auto read = api::readObject(object, {.apiVersion = kind.apiVersion, .kind = kind.name, .accepted = true});
  if (!read) {
    input_->problems.push_back({{}, read.error().message});
  } else if (auto* context = *read ? std::get_if<api::ContextObject>(&**read) : nullptr) {
    if (const auto* quota = std::get_if<api::Quota>(&context->value))
      inheritUse(input_->inventory.context, *quota);
    input_->inventory.context.add(std::move(*context), api::Context::Clash::Keep);
  } else if (*read) {
    input_->inventory.add(std::move(**read));
  }
}

Result<void> ClusterInput::tolerate(const Kind& kind, const kube::ApiError& error) {
  if (error.isNotFound()) return {};
  if (!error.isForbidden()) return fail("cannot read {} from the cluster: {}", kind.plural, error.message);
  const std::string assumption = fmt::format("no {} matter: this user may not read them", kind.plural);
  if (std::ranges::count(unseen_, assumption) == 0) unseen_.push_back(assumption);
  return {};
}

Result<void> ClusterInput::readIfAllowed(const Kind& kind, const kube::Query& query) {
  const auto listed = client_.list(query, [&](const manifest::Value& object) { take(kind, object); });
  return listed ? Result<void>() : tolerate(kind, listed.error());
}

Result<void> ClusterInput::readNamespaces(const Kind& kind, const std::set<std::string>& names) {
  for (const std::string& name : names) {
    const auto object = client_.get({resourceOf(kind), "", name});
    if (object) {
      take(kind, object->root());
    } else if (auto tolerated = tolerate(kind, object.error()); !tolerated) {
      return tolerated;
    }
  }
  return {};
}

Result<void> ClusterInput::readContext(const std::set<std::string>& namespaces) {
  const bool hasKubeVirt = input_->inventory.context.kubevirt() != nullptr;
  for (const Kind& kind : api::knownKinds()) {
    // CDIConfig repeats the CDI object, and everyone may read it.
    if ((kind.workload && kind.name != "Pod") || kind.name == "CDI" ||
        (kind.name == "KubeVirt" && hasKubeVirt))
      continue;
    if (kind.name == "Namespace" && !namespaces.contains("")) {
      if (auto read = readNamespaces(kind, namespaces); !read) return read;
      continue;
    }
    for (const kube::Query& query : contextQueries(kind, namespaces)) {
      if (auto read = readIfAllowed(kind, query); !read) return read;
    }
  }
  return {};
}

Result<void> ClusterInput::readContextOfWorkloads() {
  std::set<std::string> namespaces;
  for (const api::Workload& workload : input_->inventory.workloads) namespaces.insert(workload.meta.ref.ns);
  return readContext(namespaces);
}

Result<void> ClusterInput::readWorkloads(const Kind& kind, const kube::Query& query, bool required) {
  if (!required) return readIfAllowed(kind, query);
  const auto listed = client_.list(query, [&](const manifest::Value& object) { take(kind, object); });
  if (listed) return {};
  if (listed.error().isNotFound()) return fail("the cluster does not serve {}", kind.plural);
  return fail("cannot read {} from the cluster: {}", kind.plural, listed.error().message);
}

Result<void> ClusterInput::readEverything(const Selection& selection, bool allNamespaces) {
  const std::string ns = allNamespaces ? "" : defaultNamespace();
  if (auto read = readContext({ns}); !read) return read;
  for (const auto& [kind, name] : selection.names) {
    const kube::Query query{resourceOf(*kind), ns, selection.labelQuery,
                            name.empty() ? "" : "metadata.name=" + name};
    if (auto read = readWorkloads(*kind, query, true); !read) return read;
  }
  if (!selection.names.empty()) return {};

  const bool hasKata = std::ranges::any_of(input_->inventory.context.runtimeClasses(), [](const auto& each) {
    return sizing::isKata(each.meta.ref.name, &each, {});
  });
  for (const std::string_view name : {"VirtualMachine", "VirtualMachineInstance", "Pod"}) {
    if (name == "Pod" && !hasKata) continue;
    const Kind& kind = *api::kindNamed(name);
    const bool required = name == "VirtualMachine" && !hasKata;
    if (auto read = readWorkloads(kind, {resourceOf(kind), ns, selection.labelQuery}, required); !read)
      return read;
  }
  // A VM stands for its VMI.
  std::erase_if(input_->inventory.workloads,
                [](const auto& each) { return each.ownerKind == "VirtualMachine"; });
  return {};
}

}  // namespace vmfit::input
