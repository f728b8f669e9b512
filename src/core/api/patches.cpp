#include "core/api/patches.h"

namespace vmfit::api {
namespace {

using manifest::JsonWriter;

/// Leaves the patch and its `metadata` open.
JsonWriter beginMergePatch(std::string& text, std::string_view version) {
  JsonWriter json(text);
  json.beginObject().key("metadata").beginObject().member("resourceVersion", version);
  return json;
}

void writeEdits(JsonWriter& json, std::string_view key, const StringEdits& edits) {
  json.key(key).beginObject();
  for (const auto& [name, value] : edits) json.member(name, value);
  json.endObject();
}

/// Leaves it open.
JsonWriter& beginOperation(JsonWriter& json, std::string_view op, std::string_view path) {
  return json.beginObject().member("op", op).member("path", path);
}

}  // namespace

std::string annotationsPatch(std::string_view version, const StringEdits& annotations) {
  std::string text;
  JsonWriter json = beginMergePatch(text, version);
  writeEdits(json, "annotations", annotations);
  json.endObject().endObject();
  return text;
}

std::string secretDataPatch(std::string_view version, const StringEdits& data) {
  std::string text;
  JsonWriter json = beginMergePatch(text, version);
  writeEdits(json.endObject(), "data", data);
  json.endObject();
  return text;
}

std::string containerResourcesPatch(const Launcher& pod, std::string_view container,
                                    const Resources& resources) {
  const Container* found = pod.spec.find(container);
  const bool isInit = found && found->role != Container::Role::App;
  std::string text;
  JsonWriter json = beginMergePatch(text, pod.version);
  json.endObject().key("spec").beginObject().key(isInit ? "initContainers" : "containers").beginArray();
  writeResources(json.beginObject().member("name", container).key("resources"), resources);
  json.endObject().endArray().endObject().endObject();
  return text;
}

std::string holdRemovalPatch(Hold hold) {
  std::string key(kHoldAnnotation);
  const std::string path = "/metadata/annotations/" + key.replace(key.find('/'), 1, "~1");
  std::string text;
  JsonWriter json(text);
  beginOperation(json.beginArray(), "test", path).member("value", valueOf(hold)).endObject();
  beginOperation(json, "remove", path).endObject().endArray();
  return text;
}

std::string shortagesRemovalPatch(std::string_view podUid) {
  std::string text;
  JsonWriter json(text);
  beginOperation(json.beginArray(), "test", "/spec/podUID").member("value", podUid).endObject();
  beginOperation(json, "add", "/spec/shortages").key("value").raw("[]").endObject().endArray();
  return text;
}

std::optional<std::string> clientConfigPatch(const WebhookConfiguration& before,
                                             const WebhookConfiguration& after) {
  std::string text;
  JsonWriter json(text);
  beginOperation(json.beginArray(), "add", "/metadata/resourceVersion")
      .member("value", before.resourceVersion)
      .endObject();
  bool differs = false;
  for (std::size_t index = 0; index < before.webhooks.size(); ++index) {
    const auto set = [&](std::string_view field, std::string_view value) {
      const std::string path = fmt::format("/webhooks/{}/clientConfig/{}", index, field);
      beginOperation(json, "add", path).member("value", value).endObject();
      differs = true;
    };
    const auto& was = before.webhooks[index];
    const auto& now = after.webhooks.at(index);
    if (now.caBundle != was.caBundle) set("caBundle", now.caBundle);
    if (now.path != was.path) set(now.origin.empty() ? "service/path" : "url", now.origin + now.path);
  }
  json.endArray();
  return differs ? std::optional(std::move(text)) : std::nullopt;
}

std::string withReplicas(const manifest::Value& object, std::int64_t replicas) {
  std::string text;
  JsonWriter json(text);
  const auto copyAllBut = [&](const manifest::Value& map, std::string_view key) {
    for (const manifest::Value& member : map.children)
      if (member.key != key) json.member(member.key, member);
  };
  json.beginObject();
  copyAllBut(object, "spec");
  json.key("spec").beginObject();
  if (const manifest::Value* spec = object.find("spec")) copyAllBut(*spec, "replicas");
  json.member("replicas", replicas).endObject().endObject();
  return text;
}

}  // namespace vmfit::api
