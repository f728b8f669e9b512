#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/rules/finding.h"
#include "query/render/assumptions.h"
#include "query/render/list_writer.h"
#include "query/render/terminal.h"
#include "query/render/unreadable.h"

namespace vmfit::report {

struct CheckTotals {
  std::int64_t checked = 0;
  std::int64_t skipped = 0;
  std::string skippedKinds;
  std::int64_t silenced = 0;
  std::array<std::int64_t, 3> bySeverity{};
  std::vector<Unreadable> unreadable;
  Assumptions assumptions;
  bool failed = false;  ///< Some input was unreadable, or there was none and that is not allowed.

  std::int64_t& of(checks::Severity severity) { return bySeverity.at(static_cast<std::size_t>(severity)); }
  std::int64_t of(checks::Severity severity) const {
    return bySeverity.at(static_cast<std::size_t>(severity));
  }
};

inline Tone toneOf(checks::Severity severity) {
  if (severity == checks::Severity::Error) return Tone::Bad;
  return severity == checks::Severity::Warning ? Tone::Warning : Tone::Strong;
}

/// One format of `check`. Each call returns the next piece of its output.
class CheckReport {
 public:
  virtual ~CheckReport() = default;

  virtual std::string begin() { return {}; }
  virtual std::string add(const model::Meta& object, std::span<const checks::Finding> findings) = 0;
  virtual std::string end(const CheckTotals& totals) = 0;
};

std::unique_ptr<CheckReport> textReport(const Terminal& terminal);
std::unique_ptr<CheckReport> dataReport(ListWriter::Format format);
std::unique_ptr<CheckReport> sarifReport(std::string_view toolVersion);
/// Findings from `failOn` up are failures.
std::unique_ptr<CheckReport> junitReport(checks::Severity failOn);

}  // namespace vmfit::report
