#include "core/autoscale/guest_meter.h"

#include <algorithm>
#include <cmath>

#include "core/resize/shrink_refusals.h"

namespace vmfit::autoscale {
namespace {

using namespace std::chrono_literals;

/// Between reports of a guest that stays short or busy, and of one that is neither.
constexpr std::chrono::seconds kUrgentReportInterval = 20s;
constexpr std::chrono::seconds kCalmReportInterval = 5min;

}  // namespace

GuestMeter::GuestMeter(std::string podUid, const std::optional<api::GuestReading>& stored,
                       const MeterSettings& settings)
    : podUid_(std::move(podUid)), settings_(settings) {
  if (stored) peak_ = {stored->recentPeak, stored->guest, stored->time};
}

bool GuestMeter::isNews(const resize::GuestStatistics& statistics) {
  const auto before = std::exchange(last_, statistics);
  return before && (before->total != statistics.total || before->used != statistics.used ||
                    before->pageFaults != statistics.pageFaults);
}

/// The hidden part is fixed at boot. Where it seems to change, the guest still tells its total from before a
/// resize, or does not bring new memory online. So only a first figure that was wrong is corrected.
void GuestMeter::noteHidden(Bytes hidden, const resize::Domain& domain) {
  constexpr int kRepeatsToCorrect = 2;
  repeats_ = std::exchange(lastHidden_, hidden) == hidden ? repeats_ + 1 : 0;
  if (hidden < Bytes() || hidden > resize::mostHiddenByKernel(domain.boot)) return;
  if (!hidden_) firstSize_ = domain.current;
  if (!hidden_ || (repeats_ >= kRepeatsToCorrect && (hidden < *hidden_ || domain.current == firstSize_)))
    hidden_ = hidden;
}

/// A moving average, which reaches 86% of a new load in `loadTime`.
void GuestMeter::noteLoad(std::optional<std::chrono::nanoseconds> vcpuTime, Timestamp now) {
  if (!vcpuTime || (vcpuTime_ && now <= vcpuTime_->first)) return;
  const auto before = std::exchange(vcpuTime_, {{now, *vcpuTime}});
  if (!before || *vcpuTime < before->second) return;
  const std::chrono::duration<double> passed = now - before->first;
  const double cores = (*vcpuTime - before->second) / passed;
  cores_ += (cores - cores_) * -std::expm1(-2 * passed / settings_.loadTime);
}

std::optional<api::GuestReading> GuestMeter::read(const resize::GuestStatistics& statistics,
                                                  const resize::Domain& domain, Timestamp now) {
  if (!domain.active || !domain.asksForUse) return std::nullopt;
  noteHidden(domain.current - statistics.total, domain);
  noteLoad(statistics.vcpuTime, now);
  if (!hidden_ || std::max(*hidden_ - *lastHidden_, *lastHidden_ - *hidden_) > resize::kMostKeptBack)
    return std::nullopt;
  // Whatever a guest claims, it cannot use more than it has.
  const Bytes use = std::min(statistics.used + *hidden_, domain.current);
  cores_ = std::min(cores_, static_cast<double>(domain.vcpus));
  // Blocks that a guest could not give back are no growth.
  const bool kept =
      domain.current > domain.requested && domain.current <= domain.requested + resize::kMostKeptBack;
  const Bytes guest = kept ? domain.requested : domain.current;
  peak_.observe(use, guest, now, settings_.halfLife);
  return api::GuestReading{now, podUid_, guest, use, peak_.use, std::llround(cores_ * 1000)};
}

bool GuestMeter::isWorthReporting(const api::GuestReading& reading, const resize::Domain& domain) const {
  if (!reported_ || reported_->guest != reading.guest) return true;
  const auto isShort = [](const api::GuestReading& each) { return demand::enoughFor(each.use) > each.guest; };
  if (isShort(reading) && (!isShort(*reported_) || reading.use >= reported_->use + demand::kSizeStep))
    return true;
  const auto calm = std::min(kCalmReportInterval, settings_.halfLife / 8);
  const bool isUrgent = isShort(reading) || demand::isBusy(cores_, domain.vcpus);
  return reading.time >= reported_->time + (isUrgent ? std::min(kUrgentReportInterval, calm) : calm);
}

}  // namespace vmfit::autoscale
