#include "core/api/record.h"

#include "core/api/stored.h"
#include "core/manifest/json.h"

namespace vmfit::api {
namespace {

using manifest::JsonWriter;

std::int64_t readNumber(const Field& field) { return field.count(INT64_MAX).value_or(0); }

std::optional<Bytes> readByteCount(const Field& field) {
  return field.present() ? std::optional(Bytes(readNumber(field))) : std::nullopt;
}

VmSize readVmSize(const Field& size) {
  return {Bytes(readNumber(size["guestBytes"])), size["sockets"].count().value_or(0),
          Bytes(readNumber(size["overheadGrowthBytes"]))};
}

Order readOrder(const Field& order) {
  const auto topology = [&](const char* name) { return order.required(name).count(UINT16_MAX).value_or(1); };
  return {.serial = readNumber(order.required("serial")),
          .node = order.required("node").string(),
          .guest = readByteCount(order["guestBytes"]),
          .sockets = topology("sockets"),
          .cores = topology("cores"),
          .threads = topology("threads"),
          .memoryLimit = readByteCount(order["memoryLimitBytes"]),
          .keepsMemory = order["keepsMemory"].isTrue()};
}

OrderResult readOrderResult(const Field& status) {
  return {.serial = readNumber(status.required("serial")),
          .state = readNamed<OrderResult::State>(status.required("state")),
          .reason = ResizeReason::named(status["reason"].text()),
          .message = status["message"].string(),
          .guest = readByteCount(status["guestBytes"]),
          .vcpus = status["vcpus"].count(),
          .overhead = readByteCount(status["overheadBytes"])};
}

Resize readResize(const Field& resize) {
  return {
      .phase = readNamed<Resize::Phase>(resize.required("phase")),
      .reason = ResizeReason::named(resize["reason"].text()),
      .message = resize["message"].string(),
      .since = std::chrono::sys_seconds(std::chrono::seconds(resize["sinceUnixSeconds"].count().value_or(0))),
      .from = readVmSize(resize["from"]),
      .asked = readVmSize(resize["asked"]),
      .to = readVmSize(resize["to"]),
      .request = resize["request"].string(),
      .podBefore = readResources(resize["podBefore"]),
      .podAfter = readResources(resize["podAfter"]),
      .guestInDoubt = resize["guestInDoubt"].isTrue()};
}

void writeByteCount(JsonWriter& json, std::string_view name, const std::optional<Bytes>& bytes) {
  if (bytes) json.member(name, bytes->count());
}

void writeText(JsonWriter& json, std::string_view name, std::string_view text) {
  if (!text.empty()) json.member(name, text);
}

void write(JsonWriter& json, const VmSize& size) {
  json.beginObject().member("guestBytes", size.guest.count()).member("sockets", size.sockets);
  json.member("overheadGrowthBytes", size.overheadGrowth.count()).endObject();
}

void write(JsonWriter& json, const Order& order) {
  json.beginObject().member("serial", order.serial).member("node", order.node);
  writeByteCount(json, "guestBytes", order.guest);
  json.member("sockets", order.sockets).member("cores", order.cores).member("threads", order.threads);
  writeByteCount(json, "memoryLimitBytes", order.memoryLimit);
  if (order.keepsMemory) json.member("keepsMemory", true);
  json.endObject();
}

void write(JsonWriter& json, const OrderResult& result) {
  json.beginObject().member("serial", result.serial);
  json.member("state", nameOf(result.state));
  writeText(json, "reason", result.reason.name());
  writeText(json, "message", result.message);
  writeByteCount(json, "guestBytes", result.guest);
  if (result.vcpus) json.member("vcpus", *result.vcpus);
  writeByteCount(json, "overheadBytes", result.overhead);
  json.endObject();
}

void write(JsonWriter& json, const Resize& resize) {
  json.beginObject().member("phase", nameOf(resize.phase));
  writeText(json, "reason", resize.reason.name());
  writeText(json, "message", resize.message);
  json.member("sinceUnixSeconds", resize.since.time_since_epoch().count());
  write(json.key("from"), resize.from);
  write(json.key("asked"), resize.asked);
  write(json.key("to"), resize.to);
  writeText(json, "request", resize.request);
  writeResources(json.key("podBefore"), resize.podBefore);
  writeResources(json.key("podAfter"), resize.podAfter);
  if (resize.guestInDoubt) json.member("guestInDoubt", true);
  json.endObject();
}

}  // namespace

void writeResources(JsonWriter& json, const Resources& resources) {
  json.beginObject();
  for (const auto& [side, list] :
       {std::pair("requests", &resources.requests), {"limits", &resources.limits}}) {
    if (list->empty()) continue;
    json.key(side).beginObject();
    for (const auto& [name, quantity] : *list) json.member(name, quantity.str());
    json.endObject();
  }
  json.endObject();
}

Record readRecord(const Field& object) {
  const Field metadata = object["metadata"];
  const Field spec = object.required("spec");
  const Field pod = spec.required("pod");
  Record record{.ns = metadata["namespace"].string(),
                .name = metadata["name"].string(),
                .version = metadata["resourceVersion"].string(),
                .instanceUid = spec.required("instanceUID").string(),
                .pod = {.name = pod["name"].string(),
                        .uid = pod["uid"].string(),
                        .surplus = readResources(pod["surplus"]),
                        .overheadGrowth = Bytes(readNumber(pod["overheadGrowthBytes"]))},
                .resize = readResize(spec.required("resize")),
                .lastSerial = readNumber(spec["lastSerial"])};
  if (spec["order"].present()) record.order = readOrder(spec["order"]);
  if (object["status"]["serial"].present()) record.result = readOrderResult(object["status"]);
  return record;
}

std::string toJson(const Record& record) {
  std::string text;
  JsonWriter json(text);
  beginStored(json, "InstanceRecord", record.ns, record.name, record.version);
  if (record.order) json.key("labels").beginObject().member(kRecordNodeLabel, record.order->node).endObject();
  writeOwner(json, "VirtualMachineInstance", record.name, record.instanceUid);
  json.endObject();
  json.key("spec").beginObject().member("instanceUID", record.instanceUid);
  json.key("pod").beginObject().member("name", record.pod.name).member("uid", record.pod.uid);
  writeResources(json.key("surplus"), record.pod.surplus);
  json.member("overheadGrowthBytes", record.pod.overheadGrowth.count()).endObject();
  write(json.key("resize"), record.resize);
  json.member("lastSerial", record.lastSerial);
  if (record.order) write(json.key("order"), *record.order);
  json.endObject();
  if (record.result) write(json.key("status"), *record.result);
  json.endObject();
  return text;
}

}  // namespace vmfit::api
