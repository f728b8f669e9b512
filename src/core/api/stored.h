#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/api/object_times.h"
#include "core/api/resize_reason.h"
#include "core/api/resources.h"
#include "core/manifest/json.h"

// The JSON of the objects that vmfit stores.
namespace vmfit::api {

/// Reads the members of a JSON object into a struct, or writes them from it. A stored struct lists its
/// members once, in a function `members(Codec&, Struct&)` of this namespace, so the two directions cannot
/// differ.
class Codec {
 public:
  explicit Codec(const Field& object) : object_(object) {}
  explicit Codec(manifest::JsonWriter& json) : json_(&json) {}

  /// Where it is absent, `value` stays as it is. A number that is read must be from 0 to `most`.
  template <typename T>
  void member(std::string_view name, T& value, std::int64_t most = INT64_MAX) {
    if (json_) {
      write(json_->key(name), value);
    } else if (const Field field = (*object_)[name]; field.present()) {
      read(field, value, most);
    }
  }

  template <typename T>
  void required(std::string_view name, T& value, std::int64_t most = INT64_MAX) {
    if (object_) object_->required(name);
    member(name, value, most);
  }

  /// Not written where it is unset, empty or false.
  template <typename T>
  void omitEmpty(std::string_view name, T& value, std::int64_t most = INT64_MAX) {
    if (object_ || value != T()) member(name, value, most);
  }

  template <typename T>
  static void read(const Field& field, T& value, std::int64_t most = INT64_MAX) {
    if constexpr (std::is_same_v<T, std::string>) {
      value = field.text();
    } else if constexpr (std::is_same_v<T, bool>) {
      value = field.isTrue();
    } else if constexpr (std::is_same_v<T, std::int64_t> || kIsCount<T>) {
      value = T(field.count(most).value_or(0));
    } else if constexpr (std::is_enum_v<T>) {
      value = field.named<T>();
    } else if constexpr (std::is_same_v<T, ResizeReason>) {
      value = ResizeReason::named(field.text());
    } else if constexpr (std::is_same_v<T, Timestamp>) {
      value = readTimestamp(field).value_or(Timestamp());
    } else if constexpr (std::is_same_v<T, Resources>) {
      value = readResources(field);
    } else if constexpr (requires { value.has_value(); }) {
      read(field, value.emplace(), most);
    } else if constexpr (requires { value.emplace_back(); }) {
      for (const Field item : field.items()) read(item, value.emplace_back(), most);
    } else {
      Codec codec(field);
      members(codec, value);
    }
  }

  template <typename T>
  static void write(manifest::JsonWriter& json, const T& value) {
    if constexpr (std::is_same_v<T, std::string> || std::is_integral_v<T>) {
      json.value(value);
    } else if constexpr (kIsCount<T>) {
      json.value(value.count());
    } else if constexpr (std::is_enum_v<T>) {
      json.value(nameOf(value));
    } else if constexpr (std::is_same_v<T, ResizeReason>) {
      json.value(value.name());
    } else if constexpr (std::is_same_v<T, Timestamp>) {
      json.value(formatTimestamp(value));
    } else if constexpr (std::is_same_v<T, Resources>) {
      writeResources(json, value);
    } else if constexpr (requires { value.has_value(); }) {
      write(json, value.value());
    } else if constexpr (requires { value.begin(); }) {
      json.beginArray();
      for (const auto& item : value) write(json, item);
      json.endArray();
    } else {
      T copy = value;  // `members` serves reading too, and so takes nothing const
      Codec codec(json.beginObject());
      members(codec, copy);
      json.endObject();
    }
  }

 private:
  template <typename T>
  static constexpr bool kIsCount = std::is_same_v<T, Bytes> || std::is_same_v<T, std::chrono::seconds>;

  std::optional<Field> object_;
  manifest::JsonWriter* json_ = nullptr;
};

/// Reads an object's `metadata` and `spec`, whose members are those of `T`.
template <typename T>
T readStored(const Field& object) {
  const Field metadata = object["metadata"];
  T stored{.ns = metadata["namespace"].string(), .version = metadata["resourceVersion"].string()};
  if constexpr (requires { stored.name.clear(); }) stored.name = metadata["name"].text();
  Codec::read(object.required("spec"), stored);
  return stored;
}

/// Leaves the object and its `metadata` open. An object that is still to be created has no `version`.
void beginStored(manifest::JsonWriter& json, std::string_view kind, std::string_view ns,
                 std::string_view name, std::string_view version);

/// The member of `metadata` by which an object is deleted with this VM or VMI.
void writeOwner(manifest::JsonWriter& json, std::string_view kind, std::string_view name,
                std::string_view uid);

}  // namespace vmfit::api
