#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "query/explain/explanation.h"
#include "query/render/assumptions.h"
#include "query/render/terminal.h"

namespace vmfit::explain {

/// The sizes of a workload that fit on one line. Requests and limits are the pod's, with its hugepages.
struct Outline {
  bool remote = false;  ///< A peer pod, whose guest is not on the node.
  std::int64_t vcpus = 0;
  Bytes guest;
  Bytes overhead;
  std::optional<Bytes> request;
  std::optional<Bytes> limit;
};

/// For a workload that is not refused.
Outline outlineOf(const Explanation& explanation);

struct FleetTotals {
  std::int64_t pods = 0;
  /// In floating point, because a fleet of valid sizes can still add up to more than Bytes holds.
  double guests = 0;
  double requests = 0;

  void add(const Outline& outline, std::int64_t replicas);
};

/// One row for each workload, and their total.
class Summary {
 public:
  explicit Summary(bool wide);

  /// A workload beside its owner is not `inTotal`: they are the same pods.
  void add(const Explanation& explanation, bool inTotal);
  std::string render(const render::Terminal& terminal);

 private:
  bool wide_;
  render::Table table_;
  render::Assumptions assumptions_;
  FleetTotals totals_;
};

}  // namespace vmfit::explain
