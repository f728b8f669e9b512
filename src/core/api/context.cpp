#include "core/api/context.h"

#include <algorithm>

namespace vmfit::api {
namespace {

template <typename... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};

template <typename T>
bool place(std::vector<T>& objects, T& object, Context::Clash clash) {
  const auto at =
      std::ranges::partition_point(objects, [&](const T& each) { return each.meta.ref < object.meta.ref; });
  const bool present = at != objects.end() && at->meta.ref == object.meta.ref;
  if (!present) {
    objects.insert(at, std::move(object));
  } else if (clash == Context::Clash::Replace) {
    *at = std::move(object);
  }
  return present;
}

bool place(std::optional<Namespace>& slot, Namespace& object, Context::Clash clash) {
  const bool present = slot.has_value();
  if (!present || clash == Context::Clash::Replace) slot = std::move(object);
  return present;
}

bool place(NamespaceContext& ns, LauncherPod& pod, Context::Clash clash) {
  const auto [first, last] = ns.launchers.equal_range(pod.vmi);
  const auto old =
      std::find_if(first, last, [&](const auto& each) { return each.second.meta.ref == pod.meta.ref; });
  if (old == last) {
    std::string vmi = pod.vmi;
    ns.launchers.emplace(std::move(vmi), std::move(pod));
    return false;
  }
  if (clash == Context::Clash::Replace) old->second = std::move(pod);
  return true;
}

template <typename Predicate, typename... Lists>
void eraseFrom(const Predicate& matches, Lists&... lists) {
  (std::erase_if(lists, [&](const auto& object) { return matches(object.meta.ref); }), ...);
}

/// Returns whether that left the namespace empty.
template <typename Predicate>
bool removeFromNamespace(NamespaceContext& ns, const Predicate& matches) {
  if (ns.object && matches(ns.object->meta.ref)) ns.object.reset();
  eraseFrom(matches, ns.limitRanges, ns.quotas, ns.instancetypes, ns.preferences, ns.networks);
  std::erase_if(ns.launchers, [&](const auto& each) { return matches(each.second.meta.ref); });
  return !ns.object && ns.limitRanges.empty() && ns.quotas.empty() && ns.instancetypes.empty() &&
         ns.preferences.empty() && ns.networks.empty() && ns.launchers.empty();
}

}  // namespace

bool Context::add(ContextObject object, Clash clash) {
  const auto upsert = [clash](auto& where, auto& value) { return place(where, value, clash); };
  const auto home = [this](const auto& value) -> NamespaceContext& { return namespaces_[value.meta.ref.ns]; };
  return std::visit(
      Overloaded{
          [&](KubeVirtConfig& value) { return upsert(kubevirts_, value); },
          [&](CdiConfig& value) { return upsert(cdis_, value); },
          [&](Installation& value) { return upsert(installations_, value); },
          [&](Policy& value) { return upsert(policies_, value); },
          [&](Node& value) { return upsert(nodes_, value); },
          [&](RuntimeClass& value) { return upsert(runtimeClasses_, value); },
          [&](Namespace& value) { return upsert(namespaces_[value.meta.ref.name].object, value); },
          [&](LimitRange& value) { return upsert(home(value).limitRanges, value); },
          [&](Quota& value) { return upsert(home(value).quotas, value); },
          [&](Instancetype& value) { return upsert(home(value).instancetypes, value); },
          [&](Preference& value) { return upsert(home(value).preferences, value); },
          [&](NetworkAttachment& value) { return upsert(home(value).networks, value); },
          [&](LauncherPod& value) { return upsert(home(value), value); },
      },
      object.value);
}

template <typename Predicate>
void Context::removeFromCluster(const Predicate& matches) {
  eraseFrom(matches, kubevirts_, cdis_, installations_, policies_, nodes_, runtimeClasses_);
}

void Context::remove(const ObjectRef& ref) {
  const auto matches = [&](const ObjectRef& each) { return each == ref; };
  removeFromCluster(matches);
  const auto ns = namespaces_.find(ref.kind == "Namespace" ? ref.name : ref.ns);
  if (ns != namespaces_.end() && removeFromNamespace(ns->second, matches)) namespaces_.erase(ns);
}

void Context::clear(std::string_view kind) {
  const auto matches = [&](const ObjectRef& each) { return each.kind == kind; };
  removeFromCluster(matches);
  for (auto ns = namespaces_.begin(); ns != namespaces_.end();) {
    ns = removeFromNamespace(ns->second, matches) ? namespaces_.erase(ns) : std::next(ns);
  }
}

const RuntimeClass* Context::runtimeClass(std::string_view name) const {
  return findNamed(runtimeClasses_, name);
}

const NamespaceContext& Context::in(std::string_view ns) const {
  static const NamespaceContext empty;
  const auto found = namespaces_.find(ns);
  return found == namespaces_.end() ? empty : found->second;
}

Labels Context::namespaceLabels(std::string_view ns) const {
  const auto& object = in(ns).object;
  Labels labels = object ? object->meta.labels : Labels();
  labels.set("kubernetes.io/metadata.name", ns);
  return labels;
}

}  // namespace vmfit::api
