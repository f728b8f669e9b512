#include "core/api/record.h"

#include "core/api/stored.h"

namespace vmfit::api {

static void members(Codec& codec, VmSize& size) {
  codec.member("guestBytes", size.guest);
  codec.member("sockets", size.sockets, UINT32_MAX);
  codec.member("overheadGrowthBytes", size.overheadGrowth);
}

static void members(Codec& codec, Order& order) {
  codec.required("serial", order.serial);
  codec.required("node", order.node);
  codec.omitEmpty("guestBytes", order.guest);
  codec.required("sockets", order.sockets, UINT16_MAX);
  codec.required("cores", order.cores, UINT16_MAX);
  codec.required("threads", order.threads, UINT16_MAX);
  codec.omitEmpty("memoryLimitBytes", order.memoryLimit);
  codec.omitEmpty("keepsMemory", order.keepsMemory);
}

static void members(Codec& codec, OrderResult& result) {
  codec.required("serial", result.serial);
  codec.required("state", result.state);
  codec.omitEmpty("reason", result.reason);
  codec.omitEmpty("message", result.message);
  codec.omitEmpty("guestBytes", result.guest);
  codec.omitEmpty("vcpus", result.vcpus, UINT32_MAX);
  codec.omitEmpty("overheadBytes", result.overhead);
}

static void members(Codec& codec, Resize& resize) {
  codec.required("phase", resize.phase);
  codec.omitEmpty("reason", resize.reason);
  codec.omitEmpty("message", resize.message);
  std::chrono::seconds since = resize.since.time_since_epoch();
  codec.member("sinceUnixSeconds", since, UINT32_MAX);
  resize.since = Timestamp(since);
  codec.member("from", resize.from);
  codec.member("asked", resize.asked);
  codec.member("to", resize.to);
  codec.omitEmpty("request", resize.request);
  codec.member("podBefore", resize.podBefore);
  codec.member("podAfter", resize.podAfter);
  codec.omitEmpty("guestInDoubt", resize.guestInDoubt);
}

static void members(Codec& codec, RecordedPod& pod) {
  codec.member("name", pod.name);
  codec.member("uid", pod.uid);
  codec.member("surplus", pod.surplus);
  codec.member("overheadGrowthBytes", pod.overheadGrowth);
}

static void members(Codec& spec, Record& record) {
  spec.required("instanceUID", record.instanceUid);
  spec.required("pod", record.pod);
  spec.required("resize", record.resize);
  spec.member("lastSerial", record.lastSerial);
  spec.omitEmpty("order", record.order);
}

Record readRecord(const Field& object) {
  auto record = readStored<Record>(object);
  if (object["status"]["serial"].present()) Codec::read(object["status"], record.result);
  return record;
}

std::string toJson(const Record& record) {
  std::string text;
  manifest::JsonWriter json(text);
  beginStored(json, "InstanceRecord", record.ns, record.name, record.version);
  if (record.order) json.key("labels").beginObject().member(kRecordNodeLabel, record.order->node).endObject();
  writeOwner(json, "VirtualMachineInstance", record.name, record.instanceUid);
  Codec::write(json.endObject().key("spec"), record);
  if (record.result) Codec::write(json.key("status"), record.result);
  json.endObject();
  return text;
}

}  // namespace vmfit::api
