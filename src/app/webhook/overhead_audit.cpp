#include "app/webhook/overhead_audit.h"

#include "core/api/running.h"
#include "io/daemon/log.h"
#include "io/kube/system.h"

namespace vmfit::webhook {
namespace {

using Clock = std::chrono::steady_clock;

constexpr daemon::MetricName kMissing{
    "vmfit_vm_overhead_missing_bytes",
    "Overhead that a running VM lacks, because the webhook did not see it start."};

std::optional<api::LauncherPod> readLauncherPod(const manifest::Value& object) {
  auto read = api::readObject(object, {.apiVersion = "v1", .kind = "Pod", .accepted = true});
  auto* context = read && *read ? std::get_if<api::ContextObject>(&**read) : nullptr;
  auto* pod = context ? std::get_if<api::LauncherPod>(&context->value) : nullptr;
  return pod ? std::optional(std::move(*pod)) : std::nullopt;
}

}  // namespace

kube::Reply<MissingOverhead> findMissingOverhead(kube::Client& client, const DueOverheadOf& dueOf,
                                                 const std::stop_token& stop) {
  const auto vmiNamed = [](const std::string& ns, const std::string& name) {
    return api::ObjectRef{std::string(kube::kVirtualMachineInstances.kind), ns, name};
  };
  std::map<api::ObjectRef, sizing::DueOverhead> due;
  const auto takeVmi = [&](const manifest::Value& object) {
    const auto vmi = api::readWith(api::readInstance, object);
    if (!vmi || !vmi->running || vmi->pending()) return;
    if (const auto its = checked([&] { return dueOf(vmi->spec, vmi->ns); }).value_or(std::nullopt))
      due.emplace(vmiNamed(vmi->ns, vmi->name), *its);
  };
  MissingOverhead missing;
  const auto takeLauncher = [&](const manifest::Value& object) {
    const auto pod = readLauncherPod(object);
    const auto vmi = pod ? due.find(vmiNamed(pod->meta.ref.ns, pod->vmi)) : due.end();
    if (vmi == due.end()) return;
    const Bytes lacks = checked([&] { return sizing::missingOverhead(*pod, vmi->second); }).value_or(Bytes());
    if (!lacks.isZero()) missing[vmi->first] = lacks;
  };

  auto listed = client.list({kube::kVirtualMachineInstances}, takeVmi, stop, {.cached = true});
  if (listed && !due.empty()) {
    listed =
        client.list({kube::kPods, "", "kubevirt.io=virt-launcher"}, takeLauncher, stop, {.cached = true});
  }
  if (!listed && !listed.error().isNotFound()) return tl::unexpected(listed.error());
  return missing;
}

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
    auto env = sizing::makeEnvironment(view.context);
    if (!env) return std::nullopt;
    env->vmfit = installation_;
    env->assumesReservedOverhead = false;
    return sizing::dueOverhead(vmi, ns, *env);
  };
  auto found = findMissingOverhead(client_, dueOf, stop);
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
