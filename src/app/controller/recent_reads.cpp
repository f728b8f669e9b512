#include "app/controller/recent_reads.h"

namespace vmfit::controller {

std::optional<RecentReads::Read> RecentReads::take(const Key& key, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  auto node = reads_.extract(key);
  if (!node || now - node.mapped().since >= kLifetime) return std::nullopt;
  return std::move(node.mapped());
}

void RecentReads::keep(const Key& key, Read read, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(reads_, [&](const auto& each) { return now - each.second.since >= kLifetime; });
  if (reads_.size() < kMostKept) reads_.insert_or_assign(key, std::move(read));
}

}  // namespace vmfit::controller
