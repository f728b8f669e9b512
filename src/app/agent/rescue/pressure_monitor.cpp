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

bool hasNews(std::span<const model::Shortage> shortages, std::span<const model::Shortage> told) {
  return std::ranges::any_of(shortages, [&](const model::Shortage& shortage) {
    const auto known = std::ranges::find(told, shortage.container, &model::Shortage::container);
    return known == told.end() || known->limit != shortage.limit;
  });
}

kube::Reply<manifest::Document> storeRequest(kube::Client& client, const model::RescueRequest& request,
                                             const std::stop_token& stop) {
  const std::string json = toJson(request);
  auto patched = client.patch({kube::kRescueRequests, request.ns, request.name}, kube::PatchType::Merge, json,
                              kube::DryRun::No, stop);
  if (patched || !patched.error().isNotFound()) return patched;
  return client.create(kube::kRescueRequests, request.ns, json, kube::DryRun::No, stop);
}

/// Leaves alone a request about another pod: during a migration, two agents look at one VMI.
kube::Reply<void> withdrawShortages(kube::Client& client, const Ward& ward, const std::stop_token& stop) {
  std::string patch;
  manifest::JsonWriter json(patch);
  json.beginArray().beginObject().member("op", "test").member("path", "/spec/podUID");
  json.member("value", ward.podUid).endObject();
  json.beginObject().member("op", "add").member("path", "/spec/shortages");
  json.key("value").beginArray().endArray().endObject().endArray();
  const auto patched = client.patch({kube::kRescueRequests, ward.ns, ward.vm}, kube::PatchType::Json, patch,
                                    kube::DryRun::No, stop);
  constexpr int kTestFailed = 422;
  if (patched || patched.error().isNotFound() || patched.error().code == kTestFailed) return {};
  return tl::unexpected(patched.error());
}

}  // namespace

std::vector<model::Shortage> Lookout::look(const Ward& ward, Post& post, Gauge::Time now) const {
  // Memory that is plugged in is no growth, and what was told with the former size is void.
  if (post.guest != ward.guest.now) post = {.guest = ward.guest.now};
  std::map<std::string, Gauge> gauges;
  std::vector<model::Shortage> shortages;
  for (const auto& [name, id] : ward.containers) {
    gauges.insert(post.gauges.extract(id));
    if (!gauges.contains(id)) {
      const std::optional<Cgroup> cgroup = cgroups_.container(ward.podUid, id);
      if (!cgroup) continue;
      gauges.try_emplace(id, name, id, cgroup->meter(), threshold_);
    }
    Gauge& gauge = gauges.at(id);
    const auto shortage = checked([&] { return gauge.look(ward, cgroups_, proc_, now); });
    if (shortage && *shortage) shortages.push_back(**shortage);
  }
  post.gauges = std::move(gauges);
  return shortages;
}

void Lookout::tend(const Ward& ward, Post& post, const std::stop_token& stop) const {
  const Gauge::Time now = Gauge::Time::clock::now();
  std::vector<model::Shortage> shortages = look(ward, post, now);
  const bool retell = now >= post.nextRetelling && !post.told.empty();
  if (now < post.nextTry || !(retell || hasNews(shortages, post.told))) return;

  const auto stored = storeRequest(client_,
                                   {.ns = ward.ns,
                                    .name = ward.vm,
                                    .instanceUid = ward.vmiUid,
                                    .podUid = ward.podUid,
                                    .guest = ward.guest.now,
                                    .shortages = shortages},
                                   stop);
  if (stored) {
    post.told = std::move(shortages);
    post.mayBeStale = false;
    post.nextRetelling = now + kRetellingInterval;
  } else if (!stop.stop_requested()) {
    post.nextTry = now + kPauseAfterFailure;
    serve::log(serve::Level::Warning, "cannot ask for a rescue",
               {{"namespace", ward.ns}, {"pod", ward.pod}, {"error", stored.error().message}});
  }
}

void Lookout::round(std::span<const std::shared_ptr<const Ward>> wards, const std::stop_token& stop) {
  std::map<std::string, Post> posts;
  for (const std::shared_ptr<const Ward>& ward : wards) {
    if (!ward->wantsRescue) continue;
    posts.insert(posts_.extract(ward->podUid));
    tend(*ward, posts[ward->podUid], stop);
  }
  posts_ = std::move(posts);
  withdrawStale(wards, stop);
}

void Lookout::withdrawStale(std::span<const std::shared_ptr<const Ward>> wards, const std::stop_token& stop) {
  int left = kMostWithdrawalsInRound;
  for (const std::shared_ptr<const Ward>& ward : wards) {
    const auto found = posts_.find(ward->podUid);
    if (found == posts_.end() || !found->second.mayBeStale) continue;
    if (left-- == 0 || Gauge::Time::clock::now() < nextWithdrawal_) return;
    const kube::Reply<void> withdrawn = withdrawShortages(client_, *ward, stop);
    found->second.mayBeStale = !withdrawn;
    if (withdrawn || stop.stop_requested()) continue;
    nextWithdrawal_ = Gauge::Time::clock::now() + kRetellingInterval;
    serve::log(serve::Level::Warning, "cannot withdraw an earlier request for a rescue",
               {{"namespace", ward->ns}, {"pod", ward->pod}, {"error", withdrawn.error().message}});
  }
}

}  // namespace vmfit::agent
