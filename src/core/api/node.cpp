#include "core/api/node.h"

#include <algorithm>

#include <boost/flyweight.hpp>

#include "core/api/field.h"

namespace vmfit::api {
namespace {

using Label = boost::flyweight<std::pair<std::string, std::string>>;

std::string_view keyOf(const Label& label) { return label.get().first; }

}  // namespace

struct NodeLabels::Entries {
  std::vector<Label> byKey;
};

NodeLabels::NodeLabels(const Field& map) {
  std::vector<Label> labels;
  for (const Field label : map.members()) labels.emplace_back(label.key(), label.text());
  labels.shrink_to_fit();
  std::ranges::sort(labels, {}, keyOf);
  entries_ = std::make_shared<const Entries>(Entries{std::move(labels)});
}

const std::string* NodeLabels::find(std::string_view key) const {
  if (!entries_) return nullptr;
  const auto found = std::ranges::lower_bound(entries_->byKey, key, {}, keyOf);
  return found != entries_->byKey.end() && keyOf(*found) == key ? &found->get().second : nullptr;
}

Node readNode(const Field& object) {
  const Field status = object["status"];
  status.watchSpelling({"allocatable", "capacity"});
  object["spec"].watchSpelling({"unschedulable"});
  return {
      .labels = NodeLabels(object["metadata"]["labels"]),
      .allocatable = readResourceList(status[status["allocatable"].present() ? "allocatable" : "capacity"]),
      .unschedulable = object["spec"]["unschedulable"].isTrue(),
      .takesVms = object["metadata"]["labels"]["kubevirt.io/schedulable"].text() == "true",
      .kubeletVersion = status["nodeInfo"]["kubeletVersion"].string()};
}

}  // namespace vmfit::api
