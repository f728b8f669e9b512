#include "core/api/resources.h"

#include <algorithm>
#include <array>

#include "core/api/field.h"
#include "core/base/text.h"
#include "core/manifest/json.h"

namespace vmfit::api {
namespace {

ResourceList readDemands(const Field& map) {
  constexpr std::array kStandard{kCpu, kMemory, kEphemeralStorage};
  ResourceList list;
  for (const Field entry : map.atMost().members()) {
    const auto name = entry.key();
    const bool known = std::ranges::find(kStandard, name) != kStandard.end() ||
                       name.starts_with(kHugepagesPrefix) || isExtendedResource(name);
    if (!known) {
      entry.recordWarning(InputWarning::Kind::UnknownField, name, nearest(name, kStandard));
    } else if (const auto quantity = name == kMemory ? entry.memory() : entry.quantity()) {
      list.set(name, *quantity);
    }
  }
  return list;
}

}  // namespace

ResourceList::ResourceList(std::initializer_list<std::pair<std::string_view, Quantity>> entries) {
  for (const auto& [name, quantity] : entries) set(name, quantity);
}

std::optional<Quantity> ResourceList::get(std::string_view name) const {
  for (const auto& [key, quantity] : entries_) {
    if (key == name) return quantity;
  }
  return std::nullopt;
}

Quantity& ResourceList::slot(std::string_view name) {
  if (entries_.empty()) entries_.reserve(3);
  const auto at = std::ranges::lower_bound(entries_, name, std::less<>(), &Entry::first);
  if (at != entries_.end() && at->first == name) return at->second;
  return entries_.emplace(at, name, Quantity())->second;
}

void ResourceList::add(const ResourceList& other) {
  if (entries_.capacity() < other.size()) entries_.reserve(size() + other.size());
  for (const auto& [name, quantity] : other) add(name, quantity);
}

void ResourceList::fillFrom(const ResourceList& other) {
  for (const auto& [name, quantity] : other) {
    if (!contains(name)) set(name, quantity);
  }
}

void ResourceList::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

ResourceList ResourceList::roundedUpToMilli() && {
  for (auto& [name, quantity] : entries_) quantity = quantity.roundedUpToMilli();
  return std::move(*this);
}

bool isInBytes(std::string_view name) {
  if (name.ends_with("/vmi")) name = name.substr(0, name.rfind('/'));  // AAQ's key for the guest
  return name.ends_with(kMemory) || name.ends_with("storage") ||
         name.find(kHugepagesPrefix) != std::string_view::npos;
}

std::string describeAmount(std::string_view name, const Quantity& quantity) {
  return isInBytes(name) && quantity.isWhole() ? rounded(quantity.bytes()) : quantity.str();
}

ResourceList readResourceList(const Field& map) {
  ResourceList list;
  for (const Field entry : map.members()) list.set(entry.key(), entry.quantity().value_or(Quantity()));
  return list;
}

Resources readResources(const Field& resources) {
  resources.allowOnly({"requests", "limits", "claims", "overcommitGuestOverhead"});
  return {readDemands(resources["requests"]), readDemands(resources["limits"])};
}

void writeResources(manifest::JsonWriter& json, const Resources& resources) {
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

}  // namespace vmfit::api
