#include "manifest/json.h"
#include "plan/resize/forecast.h"

namespace vmfit::plan {

std::string resizePatch(const model::Vm& vm, const ResizeRequest& request, std::string_view retry) {
  std::string text;
  manifest::JsonWriter json(text);
  const auto writeOverhead = [&] {
    json.member(kResizeOverheadAnnotation, Quantity(*request.overhead).str());
  };
  json.beginObject();
  if (vm.bare || !retry.empty()) {
    json.key("metadata").beginObject().key("annotations").beginObject();
    if (!retry.empty()) json.member(model::kRetryAnnotation, retry);
    if (vm.bare && request.overhead) writeOverhead();
    json.endObject().endObject();
  }
  if (vm.bare) {
    json.endObject();
    return text;
  }

  json.key("spec").beginObject();
  if (request.instancetype) {
    // KubeVirt refuses a new name beside the revision of the old one.
    json.key("instancetype").beginObject().member("name", *request.instancetype);
    if (vm.instancetype->pinned) json.key("revisionName").null();
    json.endObject();
  }
  if (request.overhead || request.memory || request.sockets) {
    json.key("template").beginObject();
    if (request.overhead) {
      json.key("metadata").beginObject().key("annotations").beginObject();
      writeOverhead();
      json.endObject().endObject();
    }
    if (request.memory || request.sockets) {
      json.key("spec").beginObject().key("domain").beginObject();
      if (request.sockets) json.key("cpu").beginObject().member("sockets", *request.sockets).endObject();
      if (request.memory)
        json.key("memory").beginObject().member("guest", Quantity(*request.memory).str()).endObject();
      json.endObject().endObject();
    }
    json.endObject();
  }
  json.endObject().endObject();
  return text;
}

}  // namespace vmfit::plan
