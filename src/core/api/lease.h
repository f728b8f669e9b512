#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/api/field.h"
#include "core/base/timestamp.h"

namespace vmfit::api {

/// A coordination.k8s.io Lease.
struct Lease {
  std::string holder;  ///< Empty once it has been given up.
  std::optional<Timestamp> renewed;
  std::chrono::seconds duration{};
  std::string acquireTime;  ///< As text, because it is written back to the microsecond.
  std::int64_t transitions = 0;
  std::string version;        ///< Empty for one that is still to be created.
  bool seenToChange = false;  ///< Between two reads, which tells even if this machine's clock is off.

  bool isLive(Timestamp now) const;
};

Lease readLease(const Field& object);
/// The whole object, renewed at `renewTime`.
std::string toJson(const Lease& lease, std::string_view name, std::string_view renewTime);

}  // namespace vmfit::api
