#include "app/webhook/overhead_audit.h"

#include "io/daemon/log.h"
#include "io/kube/system.h"

namespace vmfit::webhook {
namespace {

using Clock = std::chrono::steady_clock;

constexpr daemon::MetricName kMissing{
    "vmfit_vm_overhead_missing_bytes",
    "Overhead that a running VM lacks, because the webhook did not see it start."};

}  // namespace

OverheadAudit::OverheadAudit(kube::Client& client, const daemon::ContextCache& cache,
                             api::Installation installation, kube::Duration interval)
    : client_(client),
      cache_(cache),
      installation_(std::move(installation)),
      interval_(interval),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void OverheadAudit::run(const std::stop_token& stop) {
  for (Clock::time_point next; kube::sleepFor(std::chrono::seconds(1), stop);) {
    if (!cache_.ready()) {
      next = {};
    } else if (Clock::now() >= next) {
      audit(stop);
      next = Clock::now() + interval_;
    }
  }
}

void OverheadAudit::audit(const std::stop_token& stop) {
  const auto dueOf = [&](const api::VmiSpec& vmi, std::string_view ns) -> std::optional<sizing::DueOverhead> {
    const auto view = cache_.view();
    auto env = sizing::installedEnvironment(view.context, installation_);
    return env ? sizing::dueOverhead(vmi, ns, *env) : std::nullopt;
  };
  auto found = daemon::findMissingOverhead(client_, dueOf, stop);
  if (!found && !stop.stop_requested())
    daemon::log(daemon::Level::Warning, "cannot look for VMs that lack overhead",
                {{"error", found.error().message}});
  const std::scoped_lock lock(mutex_);
  if (found) missing_ = std::move(*found);
}

void OverheadAudit::report(daemon::Scrape& scrape) const {
  const std::scoped_lock lock(mutex_);
  Bytes total;
  for (const auto& [vmi, bytes] : missing_) {
    total += bytes;
    if (scrape.mayNameTenants())
      scrape.gauge(kMissing, {{"namespace", vmi.ns}, {"vm", vmi.name}}, static_cast<double>(bytes.count()));
  }
  if (!scrape.mayNameTenants()) scrape.gauge(kMissing, {}, static_cast<double>(total.count()));
}

}  // namespace vmfit::webhook
