#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/quantity.h"

namespace vmfit::manifest {
class JsonWriter;
}

namespace vmfit::api {

class Field;

inline constexpr std::string_view kCpu = "cpu";
inline constexpr std::string_view kMemory = "memory";
inline constexpr std::string_view kEphemeralStorage = "ephemeral-storage";
inline constexpr std::string_view kHugepagesPrefix = "hugepages-";

/// Quantities by resource name, in name order. An absent resource differs from a zero one.
class ResourceList {
 public:
  using Entry = std::pair<std::string, Quantity>;

  ResourceList() = default;
  ResourceList(std::initializer_list<std::pair<std::string_view, Quantity>> entries);

  std::optional<Quantity> get(std::string_view name) const;
  Quantity getOrZero(std::string_view name) const { return get(name).value_or(Quantity()); }
  bool contains(std::string_view name) const { return get(name).has_value(); }
  bool empty() const { return entries_.empty(); }
  std::size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  void set(std::string_view name, const Quantity& quantity) { slot(name) = quantity; }
  void add(std::string_view name, const Quantity& quantity) { slot(name) += quantity; }
  void add(const ResourceList& other);
  /// Takes from `other` the resources that are absent here.
  void fillFrom(const ResourceList& other);
  void erase(std::string_view name);
  /// As the API server stores every list of resources.
  ResourceList roundedUpToMilli() &&;

  bool operator==(const ResourceList&) const = default;

 private:
  Quantity& slot(std::string_view name);

  std::vector<Entry> entries_;
};

struct Resources {
  ResourceList requests;
  ResourceList limits;

  bool operator==(const Resources&) const = default;
};

/// A resource that a device plugin offers, such as nvidia.com/gpu.
inline bool isExtendedResource(std::string_view name) { return name.find('/') != std::string_view::npos; }

/// Whether a resource, or a quota's key for one, is counted in bytes.
bool isInBytes(std::string_view name);

/// A quantity of the named resource for people: bytes, which may be rounded, cores or a count.
std::string describeAmount(std::string_view name, const Quantity& quantity);

/// Any resources, taken as written: for quotas, nodes and overheads.
ResourceList readResourceList(const Field& map);
/// The `requests` and `limits` of a container or a VM, with warnings for odd names and units.
Resources readResources(const Field& resources);
void writeResources(manifest::JsonWriter& json, const Resources& resources);

}  // namespace vmfit::api
