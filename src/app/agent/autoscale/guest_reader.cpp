#include "app/agent/autoscale/guest_reader.h"

#include "core/autoscale/decision.h"
#include "io/daemon/log.h"
#include "io/daemon/watch_log.h"
#include "io/kube/clock.h"
#include "io/launcher/call.h"

namespace vmfit::agent {
namespace {

using namespace std::chrono_literals;

/// Launchers are asked in turn, so one that hangs gets little time, and is then left alone for a while.
constexpr std::chrono::milliseconds kStatisticsCallTime = 2s;
constexpr std::chrono::seconds kPauseAfterSlowLauncher = 20s;

constexpr daemon::MetricName kGuestUsed{
    "vmfit_vm_guest_used_bytes", "What an autoscaled guest says that it uses, without its page cache."};
constexpr daemon::MetricName kGuestRecentPeak{"vmfit_vm_guest_recent_peak_bytes",
                                              "The decaying peak of that, by which the guest is shrunk."};

}  // namespace

GuestReader::GuestReader(kube::Client& client, const std::string& node, const linux::CgroupTree& cgroups,
                         const linux::Directory& proc, const autoscale::MeterSettings& settings)
    : client_(client),
      cgroups_(cgroups),
      proc_(proc),
      settings_(settings),
      informer_(
          client,
          {.resource = kube::kAutoscaleRecords,
           .labelSelector = fmt::format("{}={}", api::kRecordNodeLabel, node)},
          {[](const manifest::Value& object) { return api::readWith(api::readAutoscaleRecord, object); },
           [this](auto changes, const kube::SyncStatus& /*status*/) { apply(changes); },
           daemon::logWatchState},
          kube::WatchOptions{.cachedLists = true}) {}

void GuestReader::apply(std::span<kube::Change<api::AutoscaleRecord>> changes) {
  const std::scoped_lock lock(mutex_);
  for (auto& [key, version, value, error] : changes) {
    if (value) {
      records_.insert_or_assign(key, std::move(*value));
    } else {
      records_.erase(key);
    }
  }
}

Result<void> GuestReader::read(const VmPod& vmPod, autoscale::GuestMeter& meter,
                               const std::stop_token& stop) {
  const std::optional<linux::Cgroup> compute = cgroups_.container(vmPod.podUid, vmPod.computeId);
  if (!compute) return {};
  const auto ask = [&](const launcher::LauncherRequest& request) {
    return launcher::callLauncher(*compute, proc_, request, stop, kStatisticsCallTime);
  };
  const auto reply = ask(launcher::LauncherRequest::statistics());
  if (!reply) return fail(reply.error());
  const auto statistics = launcher::readGuestStatistics(reply->json);
  if (!statistics || !meter.isNews(*statistics)) return {};
  const auto domain =
      ask(launcher::LauncherRequest::domain()).and_then([](const launcher::LauncherReply& answer) {
        return launcher::readDomain(answer.json);
      });
  if (!domain) return fail(domain.error());
  const auto reading =
      checked([&] { return meter.read(*statistics, *domain, presentTime()); }).value_or(std::nullopt);
  if (!reading) return {};
  {
    const std::scoped_lock lock(mutex_);
    exposed_[vmPod.podUid] = {
        {{"namespace", vmPod.ns}, {"pod", vmPod.pod}, {"vm", vmPod.vm}, {"runtime", "kubevirt"}}, *reading};
  }
  if (!meter.isWorthReporting(*reading, *domain)) return {};
  const auto stored = client_.patch({kube::kAutoscaleRecords, vmPod.ns, vmPod.vm, "status"},
                                    kube::PatchType::Merge, readingPatch(*reading), kube::DryRun::No, stop);
  if (!stored) return fail(stored.error());
  meter.noteReported(*reading);
  return {};
}

void GuestReader::readAll(std::span<const std::shared_ptr<const VmPod>> vmPods, const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  std::map<std::string, Guest> guests;
  for (const std::shared_ptr<const VmPod>& vmPod : vmPods) {
    {
      const std::scoped_lock lock(mutex_);
      const auto record = records_.find({vmPod->ns, vmPod->vm});
      if (record == records_.end() || record->second.pod != vmPod->pod) continue;
      guests.insert(guests_.extract(vmPod->podUid));
      guests.try_emplace(vmPod->podUid, Guest{{vmPod->podUid, record->second.reading, settings_}});
    }
    Guest& guest = guests.at(vmPod->podUid);
    const Clock::time_point start = Clock::now();
    if (start < guest.nextTry) continue;
    const Result<void> done = read(*vmPod, guest.meter, stop);
    if (done || stop.stop_requested()) continue;
    const bool wasSlow = Clock::now() - start >= kStatisticsCallTime;
    guest.nextTry = Clock::now() + (wasSlow ? kPauseAfterSlowLauncher : 3 * kInterval);
    daemon::log(daemon::Level::Warning, "cannot report what a guest uses",
                {{"namespace", vmPod->ns}, {"vm", vmPod->vm}, {"error", done.error().message}});
  }
  guests_ = std::move(guests);
  const std::scoped_lock lock(mutex_);
  std::erase_if(exposed_, [&](const auto& each) { return !guests_.contains(each.first); });
}

void GuestReader::expose(daemon::Scrape& scrape) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [uid, each] : exposed_) {
    if (!autoscale::isFresh(each.reading, presentTime())) continue;
    scrape.gauge(kGuestUsed, each.labels, static_cast<double>(each.reading.use.count()));
    scrape.gauge(kGuestRecentPeak, each.labels, static_cast<double>(each.reading.recentPeak.count()));
  }
}

}  // namespace vmfit::agent
