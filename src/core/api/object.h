#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "core/api/installation.h"
#include "core/api/instancetype.h"
#include "core/api/kubevirt_config.h"
#include "core/api/limit_range.h"
#include "core/api/node.h"
#include "core/api/policy.h"
#include "core/api/quota.h"
#include "core/api/runtime_class.h"
#include "core/api/workload.h"
#include "core/manifest/value.h"

namespace vmfit::api {

struct Namespace {
  Meta meta;
};

/// A Multus NetworkAttachmentDefinition.
struct NetworkAttachment {
  Meta meta;
  std::string resource;  ///< What a pod on this network must request, or empty.
};

/// A virt-launcher pod that exists, to hold a prediction against.
struct LauncherPod {
  Meta meta;
  std::string vmi;
  PodSpec spec;
  std::int64_t createdUnixSeconds = 0;
};

/// An object that is not sized itself, but bears on those that are.
struct ContextObject {
  using Value = std::variant<KubeVirtConfig, CdiConfig, Installation, Policy, Node, RuntimeClass, Namespace,
                             LimitRange, Quota, Instancetype, Preference, NetworkAttachment, LauncherPod>;
  Value value;
  std::vector<InputWarning> warnings;

  const Meta& meta() const;
};

using Object = std::variant<Workload, ContextObject>;

/// What a node does not always say of itself: items of typed lists have no kind.
struct Origin {
  std::shared_ptr<const std::string> file;
  std::string_view apiVersion;
  std::string_view kind;
  std::string_view defaultNamespace = "default";
  /// An API server has accepted the object, so a field that vmfit does not know is a newer one, and no typo.
  bool accepted = false;

  /// `group` is empty for the core group.
  bool is(std::string_view group, std::string_view name) const;
};

/// Of any object, with its kind and namespace as it states them.
Meta metaOf(const Field& object);

/// Nothing for an object that has no bearing on sizes. Safe to call from many threads.
Result<std::optional<Object>> readObject(const manifest::Value& root, const Origin& origin);

/// A kind that vmfit reads, and where an API server serves it.
struct Kind {
  std::string_view name;
  std::string_view apiVersion;
  std::string_view plural;
  bool namespaced;
  bool workload;
};

std::span<const Kind> knownKinds();
/// Null for a name that is not among them.
const Kind* kindNamed(std::string_view name);

}  // namespace vmfit::api
