#include "core/autoscale/autoscale.h"

#include <algorithm>

#include "core/resize/desired_size.h"
#include "core/resize/situation.h"
#include "core/rules/autoscale_rules.h"

namespace vmfit::autoscale {
namespace {

using namespace std::chrono_literals;
using resize::Wait;

constexpr std::string_view kMarkValue = "autoscaler";
/// virt-controller may still pass on a size that has just been withdrawn.
constexpr std::chrono::seconds kMarkLingers = 30s;
constexpr std::chrono::seconds kPauseAfterFailedGrowth = 1min;
constexpr std::chrono::seconds kPauseAfterFailedShrink = 1h;
/// For a resize that neither vmfit nor KubeVirt has taken up.
constexpr std::chrono::seconds kLongestResize = 15min;

Wait waitUntil(Timestamp time) { return {.busy = true, .deadline = time}; }

std::string ignoreRuleFor(const api::Machine& machine) {
  constexpr std::string_view kPaths =
      "/spec/template/spec/domain/memory/guest and /spec/template/spec/domain/cpu/sockets";
  if (machine.gitOpsTool == "Argo CD") {
    return fmt::format(
        "Its Argo CD Application needs ignoreDifferences for {}, and the sync option "
        "RespectIgnoreDifferences=true",
        kPaths);
  }
  if (machine.gitOpsTool == "Flux") {
    return fmt::format(
        "Flux needs a rule for {}: under spec.ignore of its Kustomization, or "
        "spec.driftDetection.ignore of its HelmRelease",
        kPaths);
  }
  return fmt::format("Whatever manages the VM must ignore {}", kPaths);
}

bool wasCutShort(const api::Resize& attempt) {
  return attempt.reason == resize::Reason::AgentSilent || attempt.reason == resize::Reason::NotRecorded;
}

Bytes bootMemoryIn(const api::Machine& machine) {
  const std::string* text = machine.vm.spec.annotations.find(api::kBootMemoryAnnotation);
  return text ? Quantity::parse(*text).value_or(Quantity()).bytes() : Bytes();
}

AutoscaleStep cleanUp(const resize::Observed& observed, const std::optional<api::AutoscaleRecord>& record) {
  if (auto write = unmarking(observed)) return std::move(*write);
  if (!record || !observed.machine) return Wait();
  if (!record->bootMemory.isZero() && record->bootMemory == bootMemoryIn(*observed.machine))
    return api::MachineEdit{.bootMemory = Bytes()};
  return DeleteRecord();
}

class AutoscalePlanner {
 public:
  using Outcome = api::AutoscaleDecision::Outcome;

  AutoscalePlanner(const resize::Observed& observed, api::AutoscaleRecord record, const NodeCheck& checkNodes,
                   const sizing::Environment& env)
      : observed_(observed), record_(std::move(record)), checkNodes_(checkNodes), env_(env) {}

  AutoscaleStep next(const Result<api::AutoscaleSettings>& settings) const {
    if (!settings) return stop(Outcome::Invalid, settings.error().message);
    const bool stopped = last_.outcome == Outcome::Reverted || last_.outcome == Outcome::Invalid;
    if (last_.outcome == Outcome::Reverted && record_.settings == autoscaleSettingsText(machine_.annotations))
      return stop(last_.outcome, last_.message);
    const api::Launcher* pod = resize::onlyPodOf(observed_);
    if (!pod) return Wait{.busy = last_.isUnderway() && vmi_.running};
    if (stopped || record_.version.empty()) return watch(*pod, *settings, true);
    if (record_.node != pod->node || record_.pod != pod->name || record_.ceiling != settings->ceiling)
      return watch(*pod, *settings, false);

    if (last_.outcome == Outcome::Decided) return carryOut(*settings);
    if (last_.outcome == Outcome::Failed && !last_.request.empty()) return withdraw();
    if (record_.written && *record_.written != asked_) return onEditByOthers();
    if (last_.outcome == Outcome::Resizing) return follow();
    if (asked_ != shapeOf(vmi_) || vmi_.pending()) return awaitEditByOthers();

    const bool hasReading = isFresh(record_.reading, now_) && record_.reading->podUid == pod->uid &&
                            record_.reading->guest == vmi_.guest();
    if (auto step = keepFloor(*settings, hasReading)) return std::move(*step);
    if (!hasReading && failedAttempt()) return awaitEditByOthers();
    if (auto step = hasReading ? reconsider(*settings) : std::nullopt) return std::move(*step);
    return idle();
  }

 private:
  StoreRecord store(api::AutoscaleRecord record, api::AutoscaleDecision decision) const {
    record.decision = std::move(decision);
    record.settings = autoscaleSettingsText(machine_.annotations);
    return {std::move(record)};
  }

  StoreRecord conclude(api::AutoscaleRecord record, Outcome outcome, std::string message) const {
    return store(std::move(record),
                 {outcome, std::move(message), now_, last_.from, last_.to, machine_.request});
  }

  AutoscaleStep stop(Outcome outcome, const std::string& message) const {
    if (last_.outcome == outcome && last_.message == message && !record_.version.empty()) return idle();
    api::AutoscaleRecord record = record_;
    record.node.clear();
    record.original.reset();
    record.written.reset();
    return conclude(std::move(record), outcome, message);
  }

  AutoscaleStep idle() const {
    auto write = unmarking(observed_);
    if (!write || (record_.written == asked_ && asked_ != shapeOf(vmi_))) return Wait();
    if (now_ < last_.time + kMarkLingers) return waitUntil(last_.time + kMarkLingers);
    return std::move(*write);
  }

  StoreRecord watch(const api::Launcher& pod, const api::AutoscaleSettings& settings, bool afresh) const {
    api::AutoscaleRecord record = record_;
    record.node = pod.node;
    record.pod = pod.name;
    record.ceiling = settings.ceiling;
    if (!afresh) return {std::move(record)};
    return store(std::move(record),
                 {.message = fmt::format("the guest is kept between {} and {}, once it tells what it uses",
                                         settings.floor, settings.ceiling),
                  .time = now_});
  }

  api::MachineEdit editTo(const api::GuestShape& to) const {
    api::MachineEdit edit;
    if (to.guest != asked_.guest) edit.guest = to.guest;
    if (to.sockets != asked_.sockets) edit.sockets = to.sockets;
    return edit;
  }

  bool hasOutgrownShrink(const api::AutoscaleSettings& settings) const {
    return last_.to.guest < last_.from.guest && record_.reading &&
           last_.to.guest < std::min(demand::enoughFor(record_.reading->use), settings.ceiling);
  }

  AutoscaleStep carryOut(const api::AutoscaleSettings& settings) const {
    api::AutoscaleRecord record = record_;
    if (asked_ == last_.to) {
      record.original = record.original.value_or(last_.from);
      record.written = last_.to;
      return conclude(std::move(record), Outcome::Resizing, last_.message);
    }
    const bool isOutdated = machine_.request != last_.request || now_ > last_.time + kMarkLingers;
    if (isOutdated || hasOutgrownShrink(settings) || settings.dryRun || shapeOf(vmi_) != last_.from)
      return conclude(std::move(record), Outcome::Watching,
                      "a decision was overtaken before the VM was edited");
    if (!mayMigrate(settings, vmi_, env_) && !resize::isInPlaceOnly(vmi_, env_)) {
      resize::WriteLedger write{vmi_.spec.annotations};
      write.annotations.set(api::kInPlaceOnlyAnnotation, kMarkValue);
      return write;
    }
    return editTo(last_.to);
  }

  /// The attempt for the VM as it stands, if that has ended without the guest getting its size.
  const api::Resize* failedAttempt() const {
    const auto& record = observed_.record;
    if (!record || record->instanceUid != vmi_.uid || record->resize.request != machine_.request)
      return nullptr;
    const api::Resize::Phase phase = record->resize.phase;
    return phase == api::Resize::Phase::Failed || phase == api::Resize::Phase::NeedsRestart ? &record->resize
                                                                                            : nullptr;
  }

  AutoscaleStep retryLater(const api::Resize& attempt) const {
    const Timestamp due = attempt.since + kPauseAfterFailedGrowth;
    if (now_ < due) return waitUntil(due);
    return api::MachineEdit{.retry = formatTimestamp(now_)};
  }

  /// An edit that the guest may have got cannot be withdrawn, since its pod would then be too small.
  bool mayHaveGrown(const api::Resize& attempt) const {
    return (asked_.guest > vmi_.guest() && attempt.guestInDoubt) ||
           (asked_.sockets > shapeOf(vmi_).sockets && wasCutShort(attempt));
  }

  AutoscaleStep follow() const {
    const api::Resize* failed = failedAttempt();
    const std::string change = describeChange(last_.from, last_.to);
    if (vmi_.pending()) return Wait{.busy = true};
    if (asked_ == shapeOf(vmi_)) {
      return failed ? conclude(record_, Outcome::Failed, fmt::format("{}: {}", change, failed->message))
                    : conclude(record_, Outcome::Resized, change);
    }
    if (failed && mayHaveGrown(*failed) && failed->reason == resize::Reason::GuestUsesMemory)
      return conclude(record_, Outcome::Failed, fmt::format("{}: {}", change, failed->message));
    if (failed && (mayHaveGrown(*failed) || startedSmall())) return retryLater(*failed);
    if (!failed && (startedSmall() || now_ < last_.time + kLongestResize)) return Wait{.busy = true};

    api::AutoscaleRecord record = record_;
    record.written = shapeOf(vmi_);
    return conclude(std::move(record), Outcome::Failed,
                    fmt::format("{}: {}", change, failed ? failed->message : "the resize did not begin"));
  }

  /// The VM's next start must not get a size that has just failed.
  AutoscaleStep withdraw() const {
    if (asked_ == last_.to && asked_ == shapeOf(vmi_) && record_.written != asked_) {
      api::AutoscaleRecord record = record_;
      record.written = asked_;
      return conclude(std::move(record), Outcome::Resized, describeChange(last_.from, last_.to));
    }
    if (record_.written && asked_ == last_.to && asked_ != *record_.written) return editTo(*record_.written);
    api::AutoscaleRecord record = record_;
    record.decision.request.clear();
    return StoreRecord{std::move(record)};
  }

  AutoscaleStep onEditByOthers() const {
    const api::GuestShape& written = *record_.written;
    const api::GuestShape original = record_.original.value_or(written);
    const bool isReverted = (asked_.guest != written.guest && asked_.guest == original.guest) ||
                            (asked_.sockets != written.sockets && asked_.sockets == original.sockets);
    if (isReverted) {
      return stop(
          Outcome::Reverted,
          fmt::format("its edit was reverted ({}), so it has stopped. {}. Then change the VM's annotation {}",
                      describeChange(written, asked_), ignoreRuleFor(machine_), api::kRetryAnnotation));
    }
    api::AutoscaleRecord record = record_;
    record.original.reset();
    record.written.reset();
    return store(std::move(record),
                 {.message = fmt::format("the VM was edited ({}), and is autoscaled from there",
                                         describeChange(written, asked_)),
                  .time = now_});
  }

  bool startedSmall() const {
    return vmi_.guest() == vmi_.guestAtBoot && asked_.guest > vmi_.guest() &&
           bootMemoryIn(machine_) == vmi_.guest();
  }

  AutoscaleStep awaitEditByOthers() const {
    const api::Resize* failed = failedAttempt();
    // KubeVirt finishes no resize of a VMI that is marked.
    const bool mayPass = failed && failed->reason != resize::Reason::GuestUsesMemory && !vmi_.pending();
    if (mayPass && (startedSmall() || (withoutMark(vmi_) && wasCutShort(*failed))))
      return retryLater(*failed);
    const auto& reading = record_.reading;
    const bool isShort = isFresh(reading, now_) && demand::enoughFor(reading->use) > reading->guest;
    if (!isShort || (startedSmall() && !failed) || last_.outcome == Outcome::Blocked) return idle();
    return store(record_,
                 {Outcome::Blocked, "the guest is short of memory, and an edit of the VM has yet to reach it",
                  now_, shapeOf(vmi_), asked_});
  }

  /// Only a guest that has been seen to take plugged memory may be started with less than it needs.
  std::optional<AutoscaleStep> keepFloor(const api::AutoscaleSettings& settings, bool hasReading) const {
    const Bytes annotated = bootMemoryIn(machine_);
    const bool takesMemory =
        !record_.bootMemory.isZero() || (hasReading && record_.reading->guest > vmi_.guestAtBoot);
    const bool isOwners =
        !annotated.isZero() && annotated != record_.bootMemory && annotated != settings.floor;
    if (settings.dryRun || !takesMemory || isOwners || record_.bootMemory == settings.floor)
      return std::nullopt;
    if (annotated != settings.floor) return api::MachineEdit{.bootMemory = settings.floor};
    api::AutoscaleRecord record = record_;
    record.bootMemory = settings.floor;
    return StoreRecord{std::move(record)};
  }

  std::optional<AutoscaleStep> reconsider(const api::AutoscaleSettings& settings) const {
    api::AutoscaleDecision decision = decide(observed_, *record_.reading, settings, checkNodes_, env_);
    if (last_.outcome == Outcome::Failed) {
      const auto shrinks = [](const api::AutoscaleDecision& each) { return each.to.guest < each.from.guest; };
      const bool isAlike = decision.outcome != Outcome::Decided || shrinks(decision) == shrinks(last_);
      if (isAlike && now_ < last_.time + (shrinks(last_) ? kPauseAfterFailedShrink : kPauseAfterFailedGrowth))
        return std::nullopt;
    }
    return isNews(decision) ? std::optional<AutoscaleStep>(store(record_, std::move(decision)))
                            : std::nullopt;
  }

  /// Each stored decision is an Event, so one that only repeats the last is dropped.
  bool isNews(const api::AutoscaleDecision& decision) const {
    if (decision.outcome == Outcome::Decided) return true;
    if (decision.outcome == Outcome::Watching && last_.outcome == Outcome::Resized) return false;
    const auto [smaller, larger] = std::minmax(decision.to.guest, last_.to.guest);
    return decision.outcome != last_.outcome || decision.to.sockets != last_.to.sockets ||
           smaller <= larger * 4 / 5;
  }

  const resize::Observed& observed_;
  const api::AutoscaleRecord record_;
  const NodeCheck& checkNodes_;
  const sizing::Environment& env_;
  const api::Instance& vmi_ = observed_.vmi;
  const api::Machine& machine_ = *observed_.machine;
  const api::GuestShape asked_ = shapeOf(machine_);
  const api::AutoscaleDecision& last_ = record_.decision;
  const Timestamp now_ = observed_.now;
};

Result<api::AutoscaleSettings> usableSettings(const Result<std::optional<api::AutoscaleSettings>>& settings,
                                              const resize::Observed& observed,
                                              const sizing::Environment& env) {
  if (!settings) return fail(settings.error());
  if (const auto obstacle = rules::autoscaleObstacle(observed.machine->vm, env))
    return fail("{}", obstacle->cause);
  if (!observed.served || !resize::checksShrinks(observed.vmi.ns, env))
    return fail("vmfit resizes no guest in this namespace");
  return **settings;
}

}  // namespace

std::optional<resize::WriteLedger> withoutMark(const api::Instance& vmi) {
  const std::string* mark = vmi.spec.annotations.find(api::kInPlaceOnlyAnnotation);
  if (!mark || *mark != kMarkValue) return std::nullopt;
  resize::WriteLedger write{vmi.spec.annotations};
  write.annotations.erase(api::kInPlaceOnlyAnnotation);
  return write;
}

std::optional<resize::WriteLedger> unmarking(const resize::Observed& observed) {
  return observed.isGuestInDoubt() ? std::nullopt : withoutMark(observed.vmi);
}

Result<AutoscaleStep> nextAutoscaleStep(const resize::Observed& observed,
                                        const std::optional<api::AutoscaleRecord>& record,
                                        const NodeCheck& checkNodes, const sizing::Environment& env) {
  return checked([&]() -> AutoscaleStep {
    const auto settings =
        observed.machine ? readAutoscaleSettings(observed.machine->annotations) : std::nullopt;
    if (settings && !*settings) return cleanUp(observed, record);
    if (record && record->machineUid != observed.machine->uid) return DeleteRecord();
    const api::AutoscaleRecord fresh{
        .ns = observed.vmi.ns, .name = observed.vmi.name, .machineUid = observed.machine->uid};
    return AutoscalePlanner(observed, record.value_or(fresh), checkNodes, env)
        .next(usableSettings(settings, observed, env));
  });
}

}  // namespace vmfit::autoscale
