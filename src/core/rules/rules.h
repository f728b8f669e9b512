#pragma once

#include <span>
#include <string_view>

#include "core/base/result.h"
#include "core/rules/finding.h"

namespace vmfit::rules {

struct RuleInfo {
  Rule rule;
  std::string_view id;
  std::string_view summary;
};

/// In the order of the enumeration.
std::span<const RuleInfo> allRules();

std::string_view idOf(Rule rule);
Result<Rule> ruleWithId(std::string_view id);
std::string_view nameOf(Severity severity);
std::string_view nameOf(Phase phase);

/// Whether these annotations list the rule under `vmfit.io/ignore`.
bool silences(const api::Labels& annotations, Rule rule);

}  // namespace vmfit::rules
