#include "query/diff/context_findings.h"

#include <set>
#include <tuple>

#include "core/rules/input_rules.h"
#include "core/rules/registry.h"

namespace vmfit::diff {
namespace {

/// The value and the place in a list take no part, since they move with any edit.
using Identity = std::tuple<api::ObjectRef, std::string_view, rules::Severity, std::string>;

std::vector<std::pair<Identity, rules::Finding>> findingsOf(
    std::span<const api::Inventory::ContextWarnings> objects) {
  std::vector<std::pair<Identity, rules::Finding>> findings;
  for (const auto& [meta, warnings] : objects) {
    for (const api::InputWarning& warning : warnings) {
      rules::Finding finding = rules::checkInputWarnings(meta, std::span(&warning, 1)).front();
      if (finding.severity == rules::Severity::Note || rules::silences(meta.annotations, finding.rule))
        continue;
      std::string path = warning.path;
      std::erase_if(path, [](char c) { return c >= '0' && c <= '9'; });
      Identity identity{meta.ref, finding.rule, finding.severity, std::move(path)};
      findings.emplace_back(std::move(identity), std::move(finding));
    }
  }
  return findings;
}

}  // namespace

std::vector<rules::Finding> newContextFindings(std::span<const api::Inventory::ContextWarnings> before,
                                               std::span<const api::Inventory::ContextWarnings> after) {
  std::set<Identity> known;
  for (auto& [identity, finding] : findingsOf(before)) known.insert(std::move(identity));
  std::vector<rules::Finding> gained;
  for (auto& [identity, finding] : findingsOf(after)) {
    if (!known.contains(identity)) gained.push_back(std::move(finding));
  }
  return gained;
}

}  // namespace vmfit::diff
