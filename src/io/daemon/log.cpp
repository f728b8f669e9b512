#include "io/daemon/log.h"

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "core/manifest/json.h"
#include "io/kube/encoding.h"

namespace vmfit::daemon {
namespace {

/// Container runtimes split lines at 16 KiB, which would break the JSON.
constexpr std::size_t kMostValueBytes = 2048;

std::atomic<Level> leastLevel = Level::Info;

}  // namespace

Level levelNamed(std::string_view name) {
  const auto* found = std::ranges::find(kLevelNames, name);
  return found == kLevelNames.end() ? Level::Info : static_cast<Level>(found - kLevelNames.begin());
}

void setLogLevel(Level level) { leastLevel = level; }

bool isLogged(Level level) { return level >= leastLevel; }

void log(Level level, std::string_view message, std::initializer_list<Detail> details) {
  if (!isLogged(level)) return;
  std::string line;
  manifest::JsonWriter json(line);
  json.beginObject().member("time", kube::toMicroTimestamp(std::chrono::system_clock::now()));
  json.member("level", kLevelNames.at(static_cast<std::size_t>(level))).member("message", message);
  for (const Detail& detail : details)
    json.member(detail.key, std::string_view(detail.value).substr(0, kMostValueBytes));
  json.endObject();
  line += '\n';
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace vmfit::daemon
