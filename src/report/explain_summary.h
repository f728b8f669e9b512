#pragma once

#include <cstdint>
#include <string>

#include "report/assumptions.h"
#include "report/explanation.h"
#include "report/terminal.h"

namespace vmfit::report {

/// One row for each workload, and their total.
class Summary {
 public:
  explicit Summary(bool wide);

  /// A workload beside its owner is not `inTotal`: they are the same pods.
  void add(const Explanation& explanation, bool inTotal);
  std::string render(const Terminal& terminal) const;

 private:
  bool wide_;
  Table table_;
  Assumptions assumptions_;
  std::int64_t pods_ = 0;
  /// In floating point, because a fleet of valid sizes can still add up to more than Bytes holds.
  double guests_ = 0;
  double requests_ = 0;
};

}  // namespace vmfit::report
