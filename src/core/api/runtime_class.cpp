#include "core/api/runtime_class.h"

#include "core/api/field.h"

namespace vmfit::api {

RuntimeClass readRuntimeClass(const Field& object) {
  object.allowOnly({"apiVersion", "kind", "metadata", "handler", "overhead", "scheduling"});
  object["overhead"].allowOnly({"podFixed"});
  object["overhead"]["podFixed"].watchSpelling({kCpu, kMemory});
  object["scheduling"].allowOnly({"nodeSelector", "tolerations"});
  return {.handler = object.required("handler").string(),
          .overhead = readResourceList(object["overhead"]["podFixed"]).roundedUpToMilli(),
          .nodeSelector = readLabels(object["scheduling"]["nodeSelector"]),
          .tolerations = readTolerations(object["scheduling"]["tolerations"])};
}

}  // namespace vmfit::api
