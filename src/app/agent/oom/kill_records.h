#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <vector>

#include "app/agent/oom/kill_detector.h"
#include "io/kube/client.h"

namespace vmfit::agent {

// For records that no VirtualMachine owns.
inline constexpr std::chrono::days kRecordRetention{7};
inline constexpr std::size_t kMostRecordsOfNode = 100;

/// The record once it knows of `kill` too. A kill that it has counted only fills its gaps, so any kill
/// may be reported any number of times.
api::KillRecord withKill(api::KillRecord record, const api::Kill& kill);

/// A record without an owner, in short.
struct Expiring {
  api::ObjectRef ref;
  std::string node;
  Timestamp time;
};

/// Those that are too old, from any node, and the oldest of `node`'s where it has too many.
std::vector<api::ObjectRef> expiredAmong(std::vector<Expiring> records, std::string_view node, Timestamp now);

/// Creates or updates the kill's KillRecord. True if that made a new one that will have to expire.
kube::Reply<bool> storeKill(kube::Client& client, const OomKill& oomKill, const std::stop_token& stop);
kube::Reply<void> removeExpired(kube::Client& client, std::string_view node, Timestamp now,
                                const std::stop_token& stop);

}  // namespace vmfit::agent
