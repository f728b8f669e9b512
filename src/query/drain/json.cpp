#include "query/drain/output.h"

namespace vmfit::drain {
namespace {

using manifest::JsonWriter;

void writeVm(JsonWriter& out, const Evacuation::Vm& vm, const Drain& drain) {
  const auto orNull = [](const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
  };
  render::writeRef(out.beginObject(), vm.ref);
  out.member("outcome", nameOf(vm.outcome))
      .member("target", orNull(vm.target ? drain.nameOf(*vm.target) : ""))
      .member("memoryBytes", vm.memory.count())
      .member("reason", orNull(vm.reason))
      .member("fix", orNull(vm.fix))
      .endObject();
}

std::string nodeJson(const NodeVerdict& node, const Drain& drain) {
  const Evacuation& evacuation = *node.evacuation;
  std::string json;
  JsonWriter out = render::ListWriter::itemWriter(json);
  out.beginObject().member("name", drain.nameOf(node.node)).member("verdict", nameOf(evacuation.verdict));
  out.key("with").beginArray();
  for (const cluster::NodeId other : node.together) {
    if (other != node.node) out.value(drain.nameOf(other));
  }
  out.endArray().key("vms").beginArray();
  for (const Evacuation::Vm& vm : evacuation.vms) {
    if (vm.node == node.node) writeVm(out, vm, drain);
  }
  out.endArray().key("leftBehind");
  if (evacuation.leftBehind) {
    render::writeRef(out.beginObject(), evacuation.vms[*evacuation.leftBehind].ref);
    out.endObject();
  } else {
    out.null();
  }
  out.member("fewestBlock", evacuation.fewestBlock).endObject();
  return json;
}

}  // namespace

std::string drainData(const Drain& drain, render::ListWriter::Format format) {
  render::ListWriter list(format);
  std::string document = list.begin("Drain", "nodes");
  for (const NodeVerdict& node : drain.nodes) document += list.add(list.convert(nodeJson(node, drain)));
  std::string rest;
  JsonWriter out(rest, JsonWriter::Style::Indented);
  render::writeStrings(out.beginObject().member("lose", drain.lose), "assumptions", drain.assumptions);
  out.endObject();
  return document + list.end(rest);
}

}  // namespace vmfit::drain
