#include "core/api/stored.h"

namespace vmfit::api {

void beginStored(manifest::JsonWriter& json, std::string_view kind, std::string_view ns,
                 std::string_view name, std::string_view version) {
  json.beginObject().member("apiVersion", "vmfit.io/v1alpha1").member("kind", kind);
  json.key("metadata").beginObject().member("namespace", ns).member("name", name);
  if (!version.empty()) json.member("resourceVersion", version);
}

void writeOwner(manifest::JsonWriter& json, std::string_view kind, std::string_view name,
                std::string_view uid) {
  json.key("ownerReferences").beginArray().beginObject().member("apiVersion", "kubevirt.io/v1");
  json.member("kind", kind).member("name", name).member("uid", uid).endObject().endArray();
}

}  // namespace vmfit::api
