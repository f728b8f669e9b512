#include "app/agent/oom/kill_records.h"

#include <algorithm>

#include "core/api/field.h"
#include "core/sizing/kubevirt/compute.h"

namespace vmfit::agent {
namespace {

using api::Kill;
using api::KillRecord;

/// A container with a large guest takes a while to end after its kill, and its helpers may be killed with it.
constexpr std::chrono::seconds kOneIncident{60};

bool isSameIncident(const Kill& known, const Kill& news, bool isKata) {
  if (known.podUid != news.podUid) return false;
  const bool close = std::chrono::abs(news.time - known.time) < kOneIncident;
  if (known.containerId.empty() || news.containerId.empty()) {
    // Kata's sandbox comes back within seconds. Only the counters tell of it, and they tell once.
    return close && (!isKata || known.containerId != news.containerId || known.time == news.time);
  }
  // A container that outlived the kill of one process is called OOMKilled whenever it does end.
  if (known.containerId == news.containerId) return close || news.limit == Kill::Limit::Unknown;
  return close && known.container != news.container;
}

template <typename T>
void fillGap(std::optional<T>& gap, const std::optional<T>& other) {
  if (!gap) gap = other;
}

Kill combined(Kill known, const Kill& news) {
  if (news.container != known.container && !news.container.empty()) {
    // The VM's own death matters more than a helper's.
    if (!known.container.empty()) return news.container == api::kComputeContainer ? news : known;
    known.container = news.container;
    known.containerId = news.containerId;
  }
  if (known.limit == Kill::Limit::Unknown) known.limit = news.limit;
  for (const auto size :
       {&Kill::containerLimit, &Kill::podLimit, &Kill::containerPeak, &Kill::podPeak, &Kill::guest}) {
    fillGap(known.*size, news.*size);
  }
  fillGap(known.lastSample, news.lastSample);
  fillGap(known.earlierSample, news.earlierSample);
  return known;
}

/// What a VMI says of a pod that claims to be its launcher.
struct Testimony {
  bool listsPod = false;
  std::string ownerName;
  std::string ownerUid;
};

kube::Reply<Testimony> askInstance(kube::Client& client, const OomKill& oomKill,
                                   const std::stop_token& stop) {
  if (oomKill.vm.empty()) return {};
  const auto found = client.get({kube::kVirtualMachineInstances, oomKill.ns, oomKill.vm}, stop);
  if (!found) return found.error().isNotFound() ? kube::Reply<Testimony>() : tl::unexpected(found.error());
  const auto read = [&](const api::Field& vmi) {
    Testimony said{.listsPod = vmi["metadata"]["uid"].text() == oomKill.claimedVmiUid &&
                               vmi["status"]["activePods"][oomKill.kill.podUid].text() == oomKill.kill.node};
    for (const api::Field owner : vmi["metadata"]["ownerReferences"].items()) {
      if (owner["kind"].text() != kube::kVirtualMachines.kind) continue;
      said.ownerName = owner["name"].text();
      said.ownerUid = owner["uid"].text();
    }
    return said;
  };
  return api::readWith(read, found->root()).value_or(Testimony{});
}

}  // namespace

KillRecord withKill(KillRecord record, const Kill& kill) {
  if (isSameIncident(record.last, kill, record.vm.empty())) {
    record.last = combined(std::move(record.last), kill);
  } else if (kill.time > record.last.time) {
    record.last = kill;
    ++record.count;
  }
  return record;
}

std::vector<api::ObjectRef> expiredAmong(std::vector<Expiring> records, std::string_view node,
                                         Timestamp now) {
  std::ranges::sort(records, std::greater(), &Expiring::time);
  std::vector<api::ObjectRef> expired;
  std::size_t own = 0;
  for (Expiring& record : records) {
    const bool tooMany = record.node == node && ++own > kMostRecordsOfNode;
    if (tooMany || now - record.time > kRecordsLast) expired.push_back(std::move(record.ref));
  }
  return expired;
}

kube::Reply<bool> storeKill(kube::Client& client, const OomKill& oomKill, const std::stop_token& stop) {
  const kube::Reply<Testimony> said = askInstance(client, oomKill, stop);
  if (!said) return tl::unexpected(said.error());
  if (!oomKill.claimedVmiUid.empty() && !said->listsPod) return false;

  KillRecord record{.ns = oomKill.ns, .vm = oomKill.vm, .firstTime = oomKill.kill.time, .last = oomKill.kill};
  const kube::Address address{kube::kKillRecords, oomKill.ns, record.name()};
  const auto stored = client.get(address, stop);
  if (!stored && !stored.error().isNotFound()) return tl::unexpected(stored.error());
  std::optional<KillRecord> before;
  if (stored) {
    if (Result<KillRecord> read = api::readWith(api::readKillRecord, stored->root())) before = *read;
    if (before && before->vm == oomKill.vm) record = withKill(*before, oomKill.kill);
    record.version = kube::metadataOf(stored->root(), "resourceVersion");
  }
  if (!said->ownerUid.empty()) {
    record.ownerName = said->ownerName;
    record.ownerUid = said->ownerUid;
  }
  if (record == before) return false;

  const auto written =
      stored ? client.update(address, toJson(record), stop)
             : client.create(address.resource, address.ns, toJson(record), kube::DryRun::No, stop);
  return written.map([&](const manifest::Document&) { return !stored && record.ownerUid.empty(); });
}

kube::Reply<void> removeExpired(kube::Client& client, std::string_view node, Timestamp now,
                                const std::stop_token& stop) {
  std::vector<Expiring> records;
  const auto note = [&](const manifest::Value& object) {
    const Result<KillRecord> record = api::readWith(api::readKillRecord, object);
    if (!record) return;
    records.push_back({{.ns = record->ns, .name = std::string(kube::metadataOf(object, "name"))},
                       record->last.node,
                       record->last.time});
  };
  const auto listed =
      client.list({.resource = kube::kKillRecords, .labelSelector = std::string(api::kExpiringLabel)}, note,
                  stop, {.cached = true});
  if (!listed) return tl::unexpected(listed.error());
  for (const api::ObjectRef& ref : expiredAmong(std::move(records), node, now)) {
    kube::Reply<void> removed = client.remove({kube::kKillRecords, ref.ns, ref.name}, stop);
    if (!removed && !removed.error().isNotFound()) return removed;
  }
  return {};
}

}  // namespace vmfit::agent
