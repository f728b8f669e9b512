#pragma once

#include <cstddef>
#include <limits>
#include <string>

#include "query/render/list_writer.h"
#include "query/render/terminal.h"
#include "query/top/survey.h"

namespace vmfit::report {

struct TopView {
  fleet::Grouping grouping = fleet::Grouping::Vm;
  bool withNamespace = true;
  bool wide = false;
  std::size_t mostRows = std::numeric_limits<std::size_t>::max();
};

std::string topText(const fleet::Survey& survey, const TopView& view, const Terminal& terminal);
/// What history suggests: overheads to add, policies, and the memory that was never used.
std::string topAdvice(const fleet::Survey& survey, const TopView& view, const Terminal& terminal);
std::string topData(const fleet::Survey& survey, fleet::Grouping grouping, ListWriter::Format format);
std::string topCsv(const fleet::Survey& survey, fleet::Grouping grouping, bool withHeader);

Tone toneOfRisk(fleet::Risk risk);

/// For a narrow column, rounded down: "8Gi", "276Mi", "31.2Gi", "no limit", and "?" for unknown.
std::string shortSize(fleet::Reading reading);
/// With a "+" where a part is unknown.
std::string shortSize(const fleet::Sum& sum);
/// "7d", "5h", "20m".
std::string shortSpan(std::int64_t seconds);

/// "node-3 (agent vmfit-agent-x7k2p): no answer within 1.5s".
std::string describe(const fleet::Agent& silent);
/// The OverheadPolicy, as JSON.
std::string manifestOf(const fleet::PolicyAdvice& policy);

}  // namespace vmfit::report
