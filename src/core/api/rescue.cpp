#include "core/api/rescue.h"

#include "core/api/stored.h"

namespace vmfit::api {
namespace {

/// Far above any container, and far below where a rate times an hour would overflow.
constexpr Bytes kLargestRescueSize = 1048576_Gi;

Bytes readRescueSize(const Field& field) {
  return Bytes(field.count(kLargestRescueSize.count()).value_or(0));
}

Shortage readShortage(const Field& shortage) {
  return {.container = shortage.required("container").string(),
          .limit = readRescueSize(shortage.required("limitBytes")),
          .use = readRescueSize(shortage.required("useBytes")),
          .perSecond = readRescueSize(shortage["bytesPerSecond"])};
}

RescueDecision readVerdict(const Field& verdict) {
  const Field streak = verdict["streak"];
  return {.container = verdict.required("container").string(),
          .outcome = readNamed<RescueDecision::Outcome>(verdict.required("outcome")),
          .message = verdict["message"].string(),
          .time = readTimestamp(verdict.required("time")).value_or(Timestamp()),
          .attempt = verdict["attempt"].string(),
          .limit = readRescueSize(verdict["limitBytes"]),
          .request = readRescueSize(verdict["requestBytes"]),
          .step = readRescueSize(verdict["stepBytes"]),
          .requestStep = readRescueSize(verdict["requestStepBytes"]),
          .given = readRescueSize(verdict["givenBytes"]),
          .streak = streak.present()
                        ? Streak{.count = streak["count"].count().value_or(0),
                                 .first = readTimestamp(streak["first"]).value_or(Timestamp()),
                                 .last = readTimestamp(streak["last"]).value_or(Timestamp()),
                                 .lastStep = readRescueSize(streak["lastStepBytes"]),
                                 .perHour = Bytes(streak["bytesPerHour"].count(INT64_MAX).value_or(0))}
                        : Streak()};
}

void writeVerdict(manifest::JsonWriter& json, const RescueDecision& verdict) {
  json.beginObject().member("container", verdict.container).member("outcome", nameOf(verdict.outcome));
  json.member("message", verdict.message).member("time", formatTimestamp(verdict.time));
  json.member("attempt", verdict.attempt).member("givenBytes", verdict.given.count());
  json.member("limitBytes", verdict.limit.count()).member("stepBytes", verdict.step.count());
  json.member("requestBytes", verdict.request.count())
      .member("requestStepBytes", verdict.requestStep.count());
  if (const Streak& streak = verdict.streak; streak.count > 0) {
    json.key("streak").beginObject().member("count", streak.count);
    json.member("first", formatTimestamp(streak.first)).member("last", formatTimestamp(streak.last));
    json.member("lastStepBytes", streak.lastStep.count()).member("bytesPerHour", streak.perHour.count());
    json.endObject();
  }
  json.endObject();
}

}  // namespace

bool wantsRescue(const Labels& vmi, const Labels& ns) {
  const std::string* value = vmi.contains(kRescueLabel) ? vmi.find(kRescueLabel) : ns.find(kRescueLabel);
  return value && *value == "true";
}

RescueRequest readRescueRequest(const Field& object) {
  const Field metadata = object["metadata"];
  const Field spec = object.required("spec");
  RescueRequest request{.ns = metadata["namespace"].string(),
                        .name = metadata["name"].string(),
                        .version = metadata["resourceVersion"].string(),
                        .instanceUid = spec.required("instanceUID").string(),
                        .podUid = spec.required("podUID").string(),
                        .guest = readRescueSize(spec["guestBytes"]),
                        .judgedPodUid = object["status"]["podUID"].string()};
  for (const Field shortage : spec["shortages"].items()) request.shortages.push_back(readShortage(shortage));
  for (const Field verdict : object["status"]["verdicts"].items())
    request.verdicts.push_back(readVerdict(verdict));
  return request;
}

std::string toJson(const RescueRequest& request) {
  std::string text;
  manifest::JsonWriter json(text);
  beginStored(json, "RescueRequest", request.ns, request.name, request.version);
  writeOwner(json, "VirtualMachineInstance", request.name, request.instanceUid);
  json.endObject();

  json.key("spec").beginObject().member("instanceUID", request.instanceUid).member("podUID", request.podUid);
  json.member("guestBytes", request.guest.count()).key("shortages").beginArray();
  for (const Shortage& shortage : request.shortages) {
    json.beginObject().member("container", shortage.container).member("limitBytes", shortage.limit.count());
    json.member("useBytes", shortage.use.count())
        .member("bytesPerSecond", shortage.perSecond.count())
        .endObject();
  }
  json.endArray().endObject();

  if (!request.verdicts.empty()) {
    json.key("status").beginObject().member("podUID", request.judgedPodUid).key("verdicts").beginArray();
    for (const RescueDecision& verdict : request.verdicts) writeVerdict(json, verdict);
    json.endArray().endObject();
  }
  json.endObject();
  return text;
}

}  // namespace vmfit::api
