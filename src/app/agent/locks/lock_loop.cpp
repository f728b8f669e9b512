#include "app/agent/locks/lock_loop.h"

#include <utility>
#include <vector>

#include "io/daemon/log.h"

namespace vmfit::agent {
namespace {

constexpr serve::MetricName kRaises{"vmfit_agent_lock_raises_total",
                                    "Processes whose lock limit was raised."};
constexpr serve::MetricName kRefusals{"vmfit_agent_lock_refusals_total",
                                      "Times that the kernel refused to raise a launcher's lock limit."};
constexpr serve::MetricName kGatesOpened{"vmfit_agent_gates_opened_total", "Start gates that were opened."};

}  // namespace

LockRounds::LockRounds(const CgroupTree& cgroups, const Directory& proc, Follower& follower,
                       serve::Metrics& metrics)
    : cgroups_(cgroups),
      proc_(proc),
      follower_(follower),
      raises_(metrics.counter(kRaises)),
      refusals_(metrics.counter(kRefusals)),
      gatesOpened_(metrics.counter(kGatesOpened)) {}

void LockRounds::run(WardBoard& board, const std::stop_token& stop) {
  WardBoard::Snapshot wards;
  Clock::time_point nextFullRound;
  Clock::time_point next;
  // Kept apart, so that one launcher that is starting costs no walk over all the others.
  std::vector<Charge*> due;
  while (!stop.stop_requested()) {
    WardBoard::Snapshot latest = board.awaitChange(wards, next, stop);
    const bool changed = latest != wards;
    wards = std::move(latest);
    if (changed) adopt(*wards);
    const Clock::time_point now = Clock::now();
    const bool fullRound = now >= nextFullRound;
    if (fullRound) nextFullRound = now + LockKeeper::kCalmInterval;
    if (changed || fullRound) {
      due.clear();
      for (auto& [uid, charge] : charges_) {
        if (fullRound || charge.eager) due.push_back(&charge);
      }
    }
    for (Charge* charge : due) tend(*charge, now);
    std::erase_if(due, [](const Charge* charge) { return !charge->eager; });
    next = due.empty() ? nextFullRound : now + LockKeeper::kEagerInterval;
  }
}

void LockRounds::adopt(const Roster::Wards& wards) {
  std::map<std::string, Charge> charges;
  for (const std::shared_ptr<const Ward>& ward : wards) {
    if (!ward->lockNeeded && ward->closedGateId.empty()) continue;
    charges.insert(charges_.extract(ward->podUid));
    Charge& charge = charges[ward->podUid];
    charge.eager |= std::exchange(charge.ward, ward) != ward;
  }
  charges_ = std::move(charges);
}

void LockRounds::tend(Charge& charge, Clock::time_point now) {
  const Ward& ward = *charge.ward;
  const LockKeeper::Pass pass = charge.keeper.tend(ward, cgroups_, proc_, now);
  charge.eager = pass.eager;
  if (pass.raised > 0) {
    raises_.add(pass.raised);
    serve::log(serve::Level::Info, "raised a lock limit",
               {{"namespace", ward.ns},
                {"pod", ward.pod},
                {"limit", describeLimit(*ward.lockNeeded)},
                {"processes", pass.raised}});
  }
  if (pass.refusal) refusals_.add();
  if (pass.refusal && !std::exchange(charge.toldOfRefusal, true)) {
    serve::log(serve::Level::Error, pass.refusal->message, {{"namespace", ward.ns}, {"pod", ward.pod}});
    follower_.report(ward, kube::Event::Type::Warning, "LockLimitRefused",
                     pass.refusal->message + ". The agent needs CAP_SYS_RESOURCE on the node.");
  }
  if (pass.openedGate) {
    gatesOpened_.add();
    if (ward.lockNeeded) {
      follower_.report(
          ward, kube::Event::Type::Normal, "LockLimitRaised",
          "The lock limit is at least " + describeLimit(*ward.lockNeeded) + "; the VM may start.");
    }
  }
}

}  // namespace vmfit::agent
