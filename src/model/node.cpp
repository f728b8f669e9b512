#include "model/node.h"

#include "model/field.h"

namespace vmfit::model {

Node readNode(const Field& object) {
  const Field status = object["status"];
  status.watchSpelling({"allocatable", "capacity"});
  object["spec"].watchSpelling({"unschedulable"});
  return {
      .allocatable = readResourceList(status[status["allocatable"].present() ? "allocatable" : "capacity"]),
      .unschedulable = object["spec"]["unschedulable"].isTrue()};
}

}  // namespace vmfit::model
