#include "core/api/kill_record.h"

#include <array>

#include "core/api/stored.h"

namespace vmfit::api {
namespace {

using manifest::JsonWriter;

constexpr std::size_t kLongestObjectName = 253;
/// Far above any machine, and low enough that sums of a few cannot overflow.
constexpr std::int64_t kMostRecordedBytes = std::int64_t{1} << 59;

constexpr std::array<std::pair<const char*, Bytes Breakdown::*>, 7> kBreakdownKeys{
    {{"guestBytes", &Breakdown::guest},
     {"anonymousBytes", &Breakdown::anonymous},
     {"tmpfsBytes", &Breakdown::tmpfs},
     {"pageTablesBytes", &Breakdown::pageTables},
     {"kernelBytes", &Breakdown::kernel},
     {"helpersBytes", &Breakdown::helpers},
     {"hugepagesBytes", &Breakdown::hugepages}}};
constexpr std::array<std::pair<const char*, std::string Kill::*>, 5> kKillTexts{
    {{"node", &Kill::node},
     {"pod", &Kill::pod},
     {"podUID", &Kill::podUid},
     {"container", &Kill::container},
     {"containerID", &Kill::containerId}}};
constexpr std::array<std::pair<const char*, std::optional<Bytes> Kill::*>, 5> kKillSizes{
    {{"containerLimitBytes", &Kill::containerLimit},
     {"podLimitBytes", &Kill::podLimit},
     {"containerPeakBytes", &Kill::containerPeak},
     {"podPeakBytes", &Kill::podPeak},
     {"guestBytes", &Kill::guest}}};
constexpr std::array<std::pair<const char*, std::optional<PastBreakdown> Kill::*>, 2> kKillSamples{
    {{"lastSample", &Kill::lastSample}, {"earlierSample", &Kill::earlierSample}}};

PastBreakdown readPastBreakdown(const Field& sample) {
  PastBreakdown past{.age = std::chrono::seconds(sample["ageSeconds"].count().value_or(0))};
  for (const auto& [key, part] : kBreakdownKeys) {
    past.use.*part = Bytes(sample[key].count(kMostRecordedBytes).value_or(0));
  }
  return past;
}

Kill readKill(const Field& last) {
  Kill kill{.time = readTimestamp(last.required("time")).value_or(Timestamp())};
  kill.limit = readNamed<Kill::Limit>(last["limit"]);
  for (const auto& [key, text] : kKillTexts) kill.*text = last[key].string();
  for (const auto& [key, size] : kKillSizes) {
    if (const auto count = last[key].count(kMostRecordedBytes)) kill.*size = Bytes(*count);
  }
  for (const auto& [key, sample] : kKillSamples) {
    if (last[key].present()) kill.*sample = readPastBreakdown(last[key]);
  }
  return kill;
}

}  // namespace

std::string KillRecord::name() const {
  if (!vm.empty()) return vm;
  // The end is kept, because that is where generated names differ.
  constexpr std::string_view kPrefix = "kata.";
  const std::size_t excess = last.pod.size() - std::min(last.pod.size(), kLongestObjectName - kPrefix.size());
  const std::size_t start = std::min(last.pod.find_first_not_of(".-", excess), last.pod.size());
  return std::string(kPrefix) + last.pod.substr(start);
}

KillRecord readKillRecord(const Field& object) {
  const Field metadata = object["metadata"];
  const Field spec = object.required("spec");
  KillRecord record{.ns = metadata["namespace"].string(),
                    .version = metadata["resourceVersion"].string(),
                    .vm = spec["vm"].string(),
                    .count = spec["count"].count().value_or(1),
                    .last = readKill(spec.required("last"))};
  record.firstTime = readTimestamp(spec["firstTime"]).value_or(record.last.time);
  for (const Field owner : metadata["ownerReferences"].items()) {
    record.ownerName = owner["name"].text();
    record.ownerUid = owner["uid"].text();
  }
  return record;
}

void writeKill(JsonWriter& json, const Kill& kill) {
  json.beginObject().member("time", formatTimestamp(kill.time));
  for (const auto& [key, text] : kKillTexts) {
    if (!(kill.*text).empty()) json.member(key, kill.*text);
  }
  json.member("limit", nameOf(kill.limit));
  for (const auto& [key, size] : kKillSizes) {
    if (kill.*size) json.member(key, (kill.*size)->count());
  }
  for (const auto& [key, sample] : kKillSamples) {
    const std::optional<PastBreakdown>& past = kill.*sample;
    if (!past) continue;
    json.key(key).beginObject().member("ageSeconds", past->age.count());
    for (const auto& [name, part] : kBreakdownKeys) json.member(name, (past->use.*part).count());
    json.endObject();
  }
  json.endObject();
}

std::string toJson(const KillRecord& record) {
  std::string text;
  JsonWriter json(text);
  beginStored(json, "KillRecord", record.ns, record.name(), record.version);
  if (record.ownerUid.empty()) {
    json.key("labels").beginObject().member(kExpiringLabel, "true").endObject();
  } else {
    writeOwner(json, "VirtualMachine", record.ownerName, record.ownerUid);
  }
  json.endObject().key("spec").beginObject();
  if (!record.vm.empty()) json.member("vm", record.vm);
  json.member("count", record.count).member("firstTime", formatTimestamp(record.firstTime));
  writeKill(json.key("last"), record.last);
  json.endObject().endObject();
  return text;
}

}  // namespace vmfit::api
