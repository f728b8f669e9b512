#include "core/api/rescue.h"

#include "core/api/stored.h"

namespace vmfit::api {

/// Far above any container, and far below where a rate times an hour would overflow.
constexpr std::int64_t kMostRescueBytes = (1048576_Gi).count();

static void members(Codec& codec, Shortage& shortage) {
  codec.required("container", shortage.container);
  codec.required("limitBytes", shortage.limit, kMostRescueBytes);
  codec.required("useBytes", shortage.use, kMostRescueBytes);
  codec.member("bytesPerSecond", shortage.perSecond, kMostRescueBytes);
}

static void members(Codec& codec, Streak& streak) {
  codec.member("count", streak.count, UINT32_MAX);
  codec.member("first", streak.first);
  codec.member("last", streak.last);
  codec.member("lastStepBytes", streak.lastStep, kMostRescueBytes);
  codec.member("bytesPerHour", streak.perHour);
}

static void members(Codec& codec, RescueDecision& decision) {
  codec.required("container", decision.container);
  codec.required("outcome", decision.outcome);
  codec.member("message", decision.message);
  codec.required("time", decision.time);
  codec.member("attempt", decision.attempt);
  codec.member("givenBytes", decision.given, kMostRescueBytes);
  codec.member("limitBytes", decision.limit, kMostRescueBytes);
  codec.member("stepBytes", decision.step, kMostRescueBytes);
  codec.member("requestBytes", decision.request, kMostRescueBytes);
  codec.member("requestStepBytes", decision.requestStep, kMostRescueBytes);
  codec.omitEmpty("streak", decision.streak);
}

static void members(Codec& spec, RescueRequest& request) {
  spec.required("instanceUID", request.instanceUid);
  spec.required("podUID", request.podUid);
  spec.member("guestBytes", request.guest, kMostRescueBytes);
  spec.member("shortages", request.shortages);
}

bool wantsRescue(const Labels& vmi, const Labels& ns) {
  const std::string* value = vmi.contains(kRescueLabel) ? vmi.find(kRescueLabel) : ns.find(kRescueLabel);
  return value && *value == "true";
}

RescueRequest readRescueRequest(const Field& object) {
  auto request = readStored<RescueRequest>(object);
  request.judgedPodUid = object["status"]["podUID"].text();
  Codec::read(object["status"]["verdicts"], request.verdicts);
  return request;
}

std::string toJson(const RescueRequest& request) {
  std::string text;
  manifest::JsonWriter json(text);
  beginStored(json, "RescueRequest", request.ns, request.name, request.version);
  writeOwner(json, "VirtualMachineInstance", request.name, request.instanceUid);
  Codec::write(json.endObject().key("spec"), request);
  if (!request.verdicts.empty()) {
    json.key("status").beginObject().member("podUID", request.judgedPodUid);
    Codec::write(json.key("verdicts"), request.verdicts);
    json.endObject();
  }
  json.endObject();
  return text;
}

}  // namespace vmfit::api
