#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>

#include "query/render/list_writer.h"
#include "query/render/terminal.h"
#include "query/top/usage.h"

namespace vmfit::top {

struct TopView {
  Grouping grouping = Grouping::Vm;
  bool withNamespace = true;
  bool wide = false;
  std::size_t mostRows = std::numeric_limits<std::size_t>::max();
};

std::string topText(const Usage& usage, const TopView& view, const render::Terminal& terminal);
/// What history suggests: overheads to add, policies, and the memory that was never used.
std::string topAdvice(const Usage& usage, const TopView& view, const render::Terminal& terminal);
std::string topData(const Usage& usage, Grouping grouping, render::ListWriter::Format format);
std::string topCsv(const Usage& usage, Grouping grouping, bool withHeader);
/// The VMs, after their nodes or namespaces if they are grouped so.
std::string topPage(const Usage& usage, Grouping grouping, std::string_view toolVersion);

render::Tone toneOfRisk(Risk risk);

/// For a narrow column, rounded down: "8Gi", "276Mi", "31.2Gi", "no limit", and "?" for unknown.
std::string shortSize(Reading reading);
/// With a "+" where a part is unknown.
std::string shortSize(const Sum& sum);
/// "7d", "5h", "20m".
std::string shortSpan(std::int64_t seconds);

/// "node-3 (agent vmfit-agent-x7k2p): no answer within 1.5s".
std::string describe(const Agent& failed);
/// The OverheadPolicy, as JSON.
std::string manifestOf(const PolicyAdvice& policy);

}  // namespace vmfit::top
