#include "model/placement.h"

namespace vmfit::model {
namespace {

constexpr std::string_view kPlacementKey = "(node)";

}  // namespace

void notePlacement(const Field& object, Meta& meta) {
  if (meta.ref.kind != "Pod" && meta.ref.kind != "VirtualMachineInstance") return;
  const auto node = object[meta.ref.kind == "Pod" ? "spec" : "status"]["nodeName"].text();
  if (!node.empty()) meta.annotations.set(kPlacementKey, node);
}

std::string_view nodeOf(const Meta& meta) {
  const std::string* node = meta.annotations.find(kPlacementKey);
  return node ? *node : std::string_view();
}

}  // namespace vmfit::model
