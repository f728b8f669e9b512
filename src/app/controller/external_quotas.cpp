#include "app/controller/external_quotas.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/base/text.h"
#include "core/sizing/kubernetes/pod_totals.h"
#include "io/kube/typed_reads.h"

namespace vmfit::controller {
namespace {

using api::ExternalQuota;
using api::Field;
using kube::Reply;
using kube::Resource;

constexpr std::string_view kOpenShift = "quota.openshift.io/v1";
constexpr std::string_view kAaq = "aaq.kubevirt.io/v1alpha1";
constexpr Resource kAaqs{kAaq, "AAQ", "aaqs"};
constexpr Resource kAaqQuotas{kAaq, "ApplicationAwareResourceQuota", "applicationawareresourcequotas"};

/// Each kind of cluster quota, and the copies of it that tenants may read in their own namespace.
constexpr auto kClusterQuotas = std::to_array<std::pair<Resource, Resource>>(
    {{{kOpenShift, "ClusterResourceQuota", "clusterresourcequotas"},
      {kOpenShift, "AppliedClusterResourceQuota", "appliedclusterresourcequotas"}},
     {{kAaq, "ApplicationAwareClusterResourceQuota", "applicationawareclusterresourcequotas"},
      {kAaq, "ApplicationAwareAppliedClusterResourceQuota",
       "applicationawareappliedclusterresourcequotas"}}});

/// Lists objects, and keeps the first failure.
class Reader {
 public:
  enum class Listed : std::uint8_t { Yes, NoSuchKind, Forbidden };

  Reader(kube::Client& client, const std::stop_token& stop) : client_(client), stop_(stop) {}

  /// An object that `take` cannot read is a failure.
  Listed list(const kube::Query& query, const std::function<void(const Field&)>& take) {
    if (failure) return Listed::Yes;
    const auto reader = [&](const Field& object) {
      take(object);
      return true;
    };
    const auto visit = [&](const manifest::Value& object) {
      const Result<bool> read = api::readWith(reader, object);
      if (read || failure) return;
      failure.emplace().unreadable = true;
      failure->message = fmt::format("the {} {} cannot be read: {}", query.resource.kind,
                                     kube::keyOf(object).name, read.error().message);
    };
    const auto listed = client_.list(query, visit, stop_);
    if (listed) return Listed::Yes;
    if (listed.error().isNotFound()) return Listed::NoSuchKind;
    if (listed.error().isForbidden())
      return isServed(query.resource) ? Listed::Forbidden : Listed::NoSuchKind;
    failure = listed.error();
    return Listed::Yes;
  }

  std::optional<kube::ApiError> failure;

 private:
  /// Rights are checked first, so a kind that does not exist is forbidden too. Discovery is open to all.
  bool isServed(const Resource& resource) {
    const auto kinds = client_.send({.path = fmt::format("/apis/{}", resource.apiVersion)}, stop_);
    return kinds ? kinds->find(fmt::format("\"{}\"", resource.plural)) != std::string::npos
                 : !kinds.error().isNotFound();
  }

  kube::Client& client_;
  const std::stop_token& stop_;
};

/// Leaves those that cover the namespace. A quota's status may not name it yet.
void keepCovering(Reader& reader, std::vector<ExternalQuota>& quotas, const std::string& ns) {
  if (quotas.empty()) return;
  reader.list({.resource = kube::kNamespaces, .fieldSelector = "metadata.name=" + ns},
              [&](const Field& object) {
                for (ExternalQuota& each : quotas) {
                  if (each.selects(object)) each.namespaces.insert(ns);
                }
              });
  std::erase_if(quotas, [&](const ExternalQuota& each) { return !each.namespaces.contains(ns); });
}

/// Visits what a namespace holds now, each guest with the memory and vCPUs that its pod has been grown for.
/// What is unreadable or on its way in or out is left to the quota's status.
Reply<void> forEachPod(kube::Client& client, const std::string& ns, const api::Instance& growing,
                       const std::function<void(const cluster::PodSize&)>& visit,
                       const std::stop_token& stop) {
  // In this order, because a record ends only after its VMI has the new size.
  std::map<std::string, api::Resize> resizes;
  std::map<std::string, api::Instance> instances;
  const auto takeRecord = [&](const api::Record& record) {
    if (!record.resize.isOver() && record.instanceUid != growing.uid)
      resizes[record.instanceUid] = record.resize;
  };
  const auto takeInstance = [&](const api::Instance& vmi) { instances[vmi.uid] = vmi; };
  const auto takePod = [&](api::Launcher pod) {
    if (pod.ended || pod.deleting || pod.node.empty()) return;
    const auto owner = instances.find(pod.instanceUid);
    if (owner == instances.end()) return visit({std::move(pod.spec)});
    const api::Instance& vmi = owner->second;
    if (pod.node != vmi.node) return;
    api::VmSize size{vmi.guestRequested, vmi.socketsPlugged};
    if (const auto found = resizes.find(vmi.uid); found != resizes.end()) {
      const api::Resize& resize = found->second;
      if (resize.phase != api::Resize::Phase::GrowingPod || pod.compute != resize.podBefore)
        size = {std::max(size.guest, resize.to.guest), std::max(size.sockets, resize.to.sockets)};
    }
    visit(cluster::launcherSize(std::move(pod.spec), vmi, size.guest, size.sockets));
  };
  const auto list = [&](const Resource& resource, auto reader, const auto& take) {
    return kube::listReadable(client, {resource, ns}, reader, take, stop);
  };
  return list(kube::kInstanceRecords, api::readRecord, takeRecord)
      .and_then([&] { return list(kube::kVirtualMachineInstances, api::readInstance, takeInstance); })
      .and_then([&] { return list(kube::kPods, api::readLauncher, takePod); });
}

/// A quota's status learns of a resize only when its controller counts again, which can take minutes.
Reply<void> recount(kube::Client& client, ExternalQuota& external, const api::Instance& growing,
                    const std::stop_token& stop) {
  api::ResourceList used;
  const auto add = [&](const cluster::PodSize& pod) { used.add(cluster::chargeOf(external, pod)); };
  for (const std::string& ns : external.namespaces) {
    if (auto counted = forEachPod(client, ns, growing, add, stop); !counted) return counted;
  }
  for (const auto& [key, stated] : external.quota.used.value_or(api::ResourceList()))
    used.set(key, std::max(stated, used.getOrZero(key)));
  external.quota.used = std::move(used);
  return {};
}

bool grows(const cluster::PodChange& change) {
  const auto exceeds = [](const api::ResourceList& more, const api::ResourceList& less) {
    return std::ranges::any_of(more,
                               [&](const auto& each) { return each.second > less.getOrZero(each.first); });
  };
  const api::Resources before = sizing::podTotals(change.before.spec);
  const api::Resources after = sizing::podTotals(change.after.spec);
  return exceeds(after.requests, before.requests) || exceeds(after.limits, before.limits);
}

}  // namespace

Reply<ExternalQuotas> readExternalQuotas(kube::Client& client, const std::string& ns,
                                         const std::stop_token& stop) {
  using Listed = Reader::Listed;
  Reader reader(client, stop);
  ExternalQuotas found;
  const auto takeOwn = [&](const Field& object) {
    found.quotas.emplace_back(api::readExternalQuota(object)).namespaces.insert(ns);
  };
  const auto takeAny = [&](const Field& object) { found.quotas.push_back(api::readExternalQuota(object)); };
  for (const auto& [all, applied] : kClusterQuotas) {
    if (reader.list({all}, takeAny) == Listed::Forbidden &&
        reader.list({applied, ns}, takeOwn) != Listed::Yes)
      found.forbidden.emplace_back(all.plural);
  }
  keepCovering(reader, found.quotas, ns);
  if (reader.list({kAaqQuotas, ns}, takeOwn) == Listed::Forbidden)
    found.forbidden.emplace_back(kAaqQuotas.plural);

  auto launchers = ExternalQuota::Launchers::Pod;
  const auto takeSetting = [&](const Field& aaq) { launchers = api::readLauncherAccounting(aaq); };
  if (std::ranges::any_of(found.quotas, &ExternalQuota::isApplicationAware) &&
      reader.list({kAaqs}, takeSetting) == Listed::Forbidden) {
    found.forbidden.emplace_back(kAaqs.plural);
    launchers = ExternalQuota::Launchers::Nothing;
  }
  for (ExternalQuota& each : found.quotas) {
    if (each.isApplicationAware()) each.launchers = launchers;
  }
  if (reader.failure) return tl::unexpected(*reader.failure);
  return found;
}

Reply<GrowthPermit> askExternalQuotas(kube::Client& client, const api::Instance& vmi,
                                      const cluster::PodChange& change, const std::stop_token& stop) {
  if (!grows(change)) return GrowthPermit();
  auto found = readExternalQuotas(client, vmi.ns, stop);
  if (!found && found.error().isTransient()) return tl::unexpected(found.error());
  if (!found) return GrowthPermit{found.error().message};
  if (!found->forbidden.empty()) {
    return GrowthPermit{
        fmt::format("vmfit's controller may not list {}, and so cannot tell whether a quota has room",
                    joined(found->forbidden))};
  }
  std::erase_if(found->quotas,
                [&](const ExternalQuota& each) { return cluster::increaseOf(each, change).empty(); });
  if (found->quotas.empty()) return GrowthPermit();

  static std::mutex oneAtATime;
  GrowthPermit permit{.lock = std::unique_lock(oneAtATime)};
  for (ExternalQuota& each : found->quotas) {
    if (const auto counted = recount(client, each, vmi, stop); !counted)
      return tl::unexpected(counted.error());
  }
  if (auto cause = resize::objectToChange(found->quotas, change)) permit.refusal = std::move(cause->message);
  return permit;
}

}  // namespace vmfit::controller
