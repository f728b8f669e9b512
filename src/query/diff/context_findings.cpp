#include "query/diff/context_findings.h"

#include <set>
#include <tuple>

#include "core/rules/input_warnings.h"
#include "core/rules/rules.h"

namespace vmfit::whatif {
namespace {

/// The value and the place in a list take no part, since they move with any edit.
using Identity = std::tuple<model::ObjectRef, checks::Rule, checks::Severity, std::string>;

std::vector<std::pair<Identity, checks::Finding>> findingsOf(
    std::span<const model::Inventory::ContextSlips> objects) {
  std::vector<std::pair<Identity, checks::Finding>> findings;
  for (const auto& [meta, slips] : objects) {
    for (const model::Slip& slip : slips) {
      checks::Finding finding = checks::checkSlips(meta, std::span(&slip, 1)).front();
      if (finding.severity == checks::Severity::Note || checks::silences(meta.annotations, finding.rule))
        continue;
      std::string path = slip.path;
      std::erase_if(path, [](char c) { return c >= '0' && c <= '9'; });
      Identity identity{meta.ref, finding.rule, finding.severity, std::move(path)};
      findings.emplace_back(std::move(identity), std::move(finding));
    }
  }
  return findings;
}

}  // namespace

std::vector<checks::Finding> newContextFindings(std::span<const model::Inventory::ContextSlips> before,
                                                std::span<const model::Inventory::ContextSlips> after) {
  std::set<Identity> known;
  for (auto& [identity, finding] : findingsOf(before)) known.insert(std::move(identity));
  std::vector<checks::Finding> gained;
  for (auto& [identity, finding] : findingsOf(after)) {
    if (!known.contains(identity)) gained.push_back(std::move(finding));
  }
  return gained;
}

}  // namespace vmfit::whatif
