#include "io/kube/event.h"

#include "core/api/field.h"
#include "core/manifest/json.h"
#include "io/kube/encoding.h"

namespace vmfit::kube {
namespace {

/// Leaves room for the suffix within the 253 characters of a name.
constexpr std::size_t kMostNameBytes = 200;

/// The same for equal events, so that the API server is the only record of what was said before.
std::string nameOf(const Event& event) {
  std::string_view stem = std::string_view(event.about.name).substr(0, kMostNameBytes);
  stem = stem.substr(0, stem.find_last_not_of(".-") + 1);
  const std::string identity = fmt::format("{}\n{}\n{}\n{}\n{}", event.about.resource.kind, event.uid,
                                           event.reason, event.message, event.host);
  return fmt::format("{}.{:016x}", stem, std::hash<std::string>()(identity));
}

std::string firstOccurrence(const Event& event, const std::string& name, const std::string& now) {
  std::string text;
  manifest::JsonWriter json(text);
  json.beginObject().member("apiVersion", kEvents.apiVersion).member("kind", kEvents.kind);
  json.key("metadata").beginObject().member("name", name).endObject();
  json.key("involvedObject").beginObject();
  json.member("apiVersion", event.about.resource.apiVersion).member("kind", event.about.resource.kind);
  json.member("namespace", event.about.ns)
      .member("name", event.about.name)
      .member("uid", event.uid)
      .endObject();
  json.member("type", event.type == Event::Type::Warning ? "Warning" : "Normal");
  json.member("reason", event.reason).member("message", event.message);
  json.key("source")
      .beginObject()
      .member("component", event.component)
      .member("host", event.host)
      .endObject();
  json.member("firstTimestamp", now).member("lastTimestamp", now).member("count", 1).endObject();
  return text;
}

std::string repetition(const manifest::Value& earlier, const std::string& now) {
  api::Reading reading{earlier};
  const std::int64_t count = api::Field(reading)["count"].count(INT32_MAX - 1).value_or(1);
  std::string text;
  manifest::JsonWriter json(text);
  json.beginObject().member("count", count + 1).member("lastTimestamp", now).endObject();
  return text;
}

}  // namespace

Reply<void> record(Client& client, const Event& event, const std::stop_token& stop) {
  const Address address{kEvents, event.about.ns.empty() ? "default" : event.about.ns, nameOf(event)};
  const std::string now = toTimestamp(event.time);
  auto stored =
      client.create(kEvents, address.ns, firstOccurrence(event, address.name, now), DryRun::No, stop);
  if (stored) return {};
  if (!stored.error().isConflict()) return tl::unexpected(stored.error());
  return client.get(address, stop)
      .and_then([&](const manifest::Document& earlier) {
        return client.patch(address, PatchType::Merge, repetition(earlier.root(), now), DryRun::No, stop);
      })
      .map([](const manifest::Document&) {});
}

}  // namespace vmfit::kube
