#include "core/rules/finding.h"

#include <array>

namespace vmfit::rules {

Effect blocking(Phase phase, Severity severity) {
  if (phase == Phase::Migration) return Effect::BlocksMigration;
  if (phase == Phase::Hotplug) return Effect::BlocksHotplug;
  return severity == Severity::Error ? Effect::BlocksStart : Effect::MayBlockStart;
}

std::string_view nameOf(Severity severity) {
  constexpr std::array kNames{"note", "warning", "error"};
  return kNames.at(static_cast<std::size_t>(severity));
}

std::string_view nameOf(Effect effect) {
  constexpr std::array kNames{"none",         "wastes-memory",    "risks-oom-kill", "may-block-start",
                              "blocks-start", "blocks-migration", "blocks-hotplug", "blocks-drain",
                              "slows-guest",  "risks-eviction"};
  return kNames.at(static_cast<std::size_t>(effect));
}

}  // namespace vmfit::rules
