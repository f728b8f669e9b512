#include "io/input/selection.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"

namespace vmfit::input {
namespace {

using api::Selector;

const api::Kind* workloadKind(std::string_view typed) {
  constexpr auto kShortNames = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"vm", "VirtualMachine"},
       {"vmi", "VirtualMachineInstance"},
       {"vmpool", "VirtualMachinePool"},
       {"vmirs", "VirtualMachineInstanceReplicaSet"},
       {"po", "Pod"},
       {"deploy", "Deployment"},
       {"sts", "StatefulSet"},
       {"ds", "DaemonSet"},
       {"rs", "ReplicaSet"},
       {"cj", "CronJob"}});
  // An API group may follow the dot, but vm.yaml is a file.
  if (isAnyOf(lowercase(typed.substr(typed.rfind('.') + 1)), {"yaml", "yml", "json"})) return nullptr;
  const std::string word = lowercase(typed.substr(0, typed.find('.')));
  for (const auto& [shortName, kind] : kShortNames) {
    if (word == shortName || word == std::string(shortName) + 's') return api::kindNamed(kind);
  }
  for (const api::Kind& kind : api::knownKinds()) {
    if (kind.workload && (word == kind.plural || word == lowercase(kind.name))) return &kind;
  }
  return nullptr;
}

/// Splits at the commas that are outside parentheses.
std::vector<std::string_view> splitAtCommas(std::string_view text) {
  std::vector<std::string_view> parts;
  std::size_t start = 0;
  bool inList = false;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : ',';
    inList = i < text.size() && (c == '(' || (inList && c != ')'));
    if (c != ',' || inList) continue;
    parts.push_back(trimmed(text.substr(start, i - start)));
    start = i + 1;
  }
  return parts;
}

std::optional<Selector::Requirement> parseRequirement(std::string_view text) {
  using enum Selector::Operator;
  const bool negated = text.starts_with('!');
  if (negated) text = trimmed(text.substr(1));
  const std::string key(text.substr(0, text.find_first_of(" =!()<>")));
  const std::string_view rest = trimmed(text.substr(key.size()));
  if (key.empty() || (negated && !rest.empty())) return std::nullopt;
  if (rest.empty()) return Selector::Requirement{key, negated ? DoesNotExist : Exists};

  for (const auto& [sign, op] : {std::pair{"==", In}, std::pair{"=", In}, std::pair{"!=", NotIn}}) {
    if (rest.starts_with(sign))
      return Selector::Requirement{
          key, op, {std::string(trimmed(rest.substr(std::string_view(sign).size())))}};
  }
  const auto open = rest.find('(');
  const auto word = trimmed(rest.substr(0, open));
  if (open == std::string_view::npos || !rest.ends_with(')') || (word != "in" && word != "notin"))
    return std::nullopt;
  const auto values = splitAtCommas(rest.substr(open + 1, rest.size() - open - 2));
  return Selector::Requirement{key, word == "in" ? In : NotIn, {values.begin(), values.end()}};
}

bool matches(const Selection::Name& name, const api::ObjectRef& ref) {
  return name.kind->name == ref.kind && (name.name.empty() || name.name == ref.name);
}

}  // namespace

bool Selection::includes(const api::Meta& meta) const {
  return labels.matches(meta.labels) && (names.empty() || std::ranges::any_of(names, [&](const Name& name) {
                                           return matches(name, meta.ref);
                                         }));
}

Result<Selection> parseSelection(std::span<const std::string> arguments, std::string_view labelQuery) {
  Selection selection{.labelQuery = std::string(labelQuery)};
  const api::Kind* sharedKind =
      arguments.empty() || arguments[0].find('/') != std::string::npos ? nullptr : workloadKind(arguments[0]);
  if (sharedKind && arguments.size() == 1) selection.names.push_back({sharedKind});
  for (const std::string& argument : arguments.subspan(sharedKind ? 1 : 0)) {
    const auto slash = argument.find('/');
    const api::Kind* kind = slash == std::string::npos ? sharedKind : workloadKind(argument.substr(0, slash));
    if (!kind && argument.find_first_of("./") == std::string::npos && argument != "-")
      return fail("\"{0}\" needs its kind, as in vm/{0}; files are given with -f", argument);
    if (!kind) return fail("\"{}\" is not a workload such as vm/NAME; files are given with -f", argument);
    if (slash + 1 == argument.size() && slash != std::string::npos)
      return fail("\"{}\" lacks a name", argument);
    selection.names.push_back({kind, argument.substr(slash + 1)});
  }
  if (labelQuery.empty()) return selection;
  for (const auto part : splitAtCommas(labelQuery)) {
    auto requirement = parseRequirement(part);
    if (!requirement) return fail("\"{}\" is not a label query such as app=db or tier in (a,b)", part);
    selection.labels.requirements.push_back(std::move(*requirement));
  }
  return selection;
}

}  // namespace vmfit::input
