#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/api/object.h"

namespace vmfit::api {

/// What one namespace holds. Each list is in name order.
struct NamespaceContext {
  std::optional<Namespace> object;
  std::vector<LimitRange> limitRanges;
  std::vector<Quota> quotas;
  std::vector<Instancetype> instancetypes;
  std::vector<Preference> preferences;
  std::vector<NetworkAttachment> networks;
  std::multimap<std::string, LauncherPod, std::less<>> launchers;  ///< By the name of their VMI.
};

/// All that workloads are sized against, from files or from a cluster.
class Context {
 public:
  /// What becomes of an object of the same kind and name that is here already.
  enum class Clash : std::uint8_t { Replace, Keep };

  /// Returns whether there was one.
  bool add(ContextObject object, Clash clash = Clash::Replace);
  void remove(const ObjectRef& ref);
  /// Forgets every object of a kind, before a fresh list of them.
  void clear(std::string_view kind);

  const KubeVirtConfig* kubevirt() const { return kubevirts_.empty() ? nullptr : &kubevirts_.front(); }
  const CdiConfig* cdi() const { return cdis_.empty() ? nullptr : &cdis_.front(); }
  const Installation* installation() const {
    return installations_.empty() ? nullptr : &installations_.front();
  }
  const std::vector<KubeVirtConfig>& kubevirts() const { return kubevirts_; }
  const std::vector<Policy>& policies() const { return policies_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<RuntimeClass>& runtimeClasses() const { return runtimeClasses_; }
  const RuntimeClass* runtimeClass(std::string_view name) const;

  /// Empty for a namespace of which nothing is known. Cluster instancetypes and preferences are in "".
  const NamespaceContext& in(std::string_view ns) const;
  /// With the name label that the API server gives every namespace.
  Labels namespaceLabels(std::string_view ns) const;

 private:
  template <typename Predicate>
  void removeFromCluster(const Predicate& matches);

  std::vector<KubeVirtConfig> kubevirts_;
  std::vector<CdiConfig> cdis_;
  std::vector<Installation> installations_;
  std::vector<Policy> policies_;
  std::vector<Node> nodes_;
  std::vector<RuntimeClass> runtimeClasses_;
  std::map<std::string, NamespaceContext, std::less<>> namespaces_;
};

template <typename T>
const T* findNamed(const std::vector<T>& objects, std::string_view name) {
  for (const T& object : objects) {
    if (object.meta.ref.name == name) return &object;
  }
  return nullptr;
}

}  // namespace vmfit::api
