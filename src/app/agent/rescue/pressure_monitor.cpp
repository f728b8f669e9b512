#include "app/agent/rescue/pressure_monitor.h"

#include <algorithm>

#include "core/manifest/json.h"
#include "io/daemon/log.h"

namespace vmfit::agent {
namespace {

/// A new shortage is told at once. Its figures, and its end, can wait.
constexpr std::chrono::seconds kRetellingInterval{30};
constexpr std::chrono::seconds kPauseAfterFailure{3};
/// An agent that starts has one to make for each VM, and must not look away for long.
constexpr int kMostWithdrawalsInRound = 10;

bool hasNews(std::span<const api::Shortage> shortages, std::span<const api::Shortage> told) {
  return std::ranges::any_of(shortages, [&](const api::Shortage& shortage) {
    const auto known = std::ranges::find(told, shortage.container, &api::Shortage::container);
    return known == told.end() || known->limit != shortage.limit;
  });
}

kube::Reply<manifest::Document> storeRequest(kube::Client& client, const api::RescueRequest& request,
                                             const std::stop_token& stop) {
  const std::string json = toJson(request);
  auto patched = client.patch({kube::kRescueRequests, request.ns, request.name}, kube::PatchType::Merge, json,
                              kube::DryRun::No, stop);
  if (patched || !patched.error().isNotFound()) return patched;
  return client.create(kube::kRescueRequests, request.ns, json, kube::DryRun::No, stop);
}

/// Leaves alone a request about another pod: during a migration, two agents look at one VMI.
kube::Reply<void> withdrawShortages(kube::Client& client, const VmPod& vmPod, const std::stop_token& stop) {
  std::string patch;
  manifest::JsonWriter json(patch);
  json.beginArray().beginObject().member("op", "test").member("path", "/spec/podUID");
  json.member("value", vmPod.podUid).endObject();
  json.beginObject().member("op", "add").member("path", "/spec/shortages");
  json.key("value").beginArray().endArray().endObject().endArray();
  const auto patched = client.patch({kube::kRescueRequests, vmPod.ns, vmPod.vm}, kube::PatchType::Json, patch,
                                    kube::DryRun::No, stop);
  constexpr int kTestFailed = 422;
  if (patched || patched.error().isNotFound() || patched.error().code == kTestFailed) return {};
  return tl::unexpected(patched.error());
}

}  // namespace

std::vector<api::Shortage> PressureMonitor::look(const VmPod& vmPod, Post& post,
                                                 ContainerGauge::Time now) const {
  // Memory that is plugged in is no growth, and what was told with the former size is void.
  if (post.guest != vmPod.guest.now) post = {.guest = vmPod.guest.now};
  std::map<std::string, ContainerGauge> gauges;
  std::vector<api::Shortage> shortages;
  for (const auto& [name, id] : vmPod.containers) {
    gauges.insert(post.gauges.extract(id));
    if (!gauges.contains(id)) {
      const std::optional<linux::Cgroup> cgroup = cgroups_.container(vmPod.podUid, id);
      if (!cgroup) continue;
      gauges.try_emplace(id, name, id, cgroup->meter(), threshold_);
    }
    ContainerGauge& gauge = gauges.at(id);
    const auto shortage = checked([&] { return gauge.look(vmPod, cgroups_, proc_, now); });
    if (shortage && *shortage) shortages.push_back(**shortage);
  }
  post.gauges = std::move(gauges);
  return shortages;
}

void PressureMonitor::tend(const VmPod& vmPod, Post& post, const std::stop_token& stop) const {
  const ContainerGauge::Time now = ContainerGauge::Time::clock::now();
  std::vector<api::Shortage> shortages = look(vmPod, post, now);
  const bool retell = now >= post.nextRetelling && !post.told.empty();
  if (now < post.nextTry || !(retell || hasNews(shortages, post.told))) return;

  const auto stored = storeRequest(client_,
                                   {.ns = vmPod.ns,
                                    .name = vmPod.vm,
                                    .instanceUid = vmPod.vmiUid,
                                    .podUid = vmPod.podUid,
                                    .guest = vmPod.guest.now,
                                    .shortages = shortages},
                                   stop);
  if (stored) {
    post.told = std::move(shortages);
    post.mayBeStale = false;
    post.nextRetelling = now + kRetellingInterval;
  } else if (!stop.stop_requested()) {
    post.nextTry = now + kPauseAfterFailure;
    daemon::log(daemon::Level::Warning, "cannot ask for a rescue",
                {{"namespace", vmPod.ns}, {"pod", vmPod.pod}, {"error", stored.error().message}});
  }
}

void PressureMonitor::round(std::span<const std::shared_ptr<const VmPod>> vmPods,
                            const std::stop_token& stop) {
  std::map<std::string, Post> posts;
  for (const std::shared_ptr<const VmPod>& vmPod : vmPods) {
    if (!vmPod->wantsRescue) continue;
    posts.insert(posts_.extract(vmPod->podUid));
    tend(*vmPod, posts[vmPod->podUid], stop);
  }
  posts_ = std::move(posts);
  withdrawStale(vmPods, stop);
}

void PressureMonitor::withdrawStale(std::span<const std::shared_ptr<const VmPod>> vmPods,
                                    const std::stop_token& stop) {
  int left = kMostWithdrawalsInRound;
  for (const std::shared_ptr<const VmPod>& vmPod : vmPods) {
    const auto found = posts_.find(vmPod->podUid);
    if (found == posts_.end() || !found->second.mayBeStale) continue;
    if (left-- == 0 || ContainerGauge::Time::clock::now() < nextWithdrawal_) return;
    const kube::Reply<void> withdrawn = withdrawShortages(client_, *vmPod, stop);
    found->second.mayBeStale = !withdrawn;
    if (withdrawn || stop.stop_requested()) continue;
    nextWithdrawal_ = ContainerGauge::Time::clock::now() + kRetellingInterval;
    daemon::log(daemon::Level::Warning, "cannot withdraw an earlier request for a rescue",
                {{"namespace", vmPod->ns}, {"pod", vmPod->pod}, {"error", withdrawn.error().message}});
  }
}

}  // namespace vmfit::agent
