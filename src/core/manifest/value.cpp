#include "core/manifest/value.h"

namespace vmfit::manifest {

const Value* Value::find(std::string_view name) const {
  if (type != Type::Map) return nullptr;
  for (const Value& child : children) {
    if (child.key == name) return &child;
  }
  return nullptr;
}

std::string_view Value::stringAt(std::string_view name) const {
  const Value* member = find(name);
  return member && member->type == Type::String ? member->text : std::string_view();
}

std::string_view describe(Value::Type type) {
  switch (type) {
    case Value::Type::Null: return "null";
    case Value::Type::Bool: return "true or false";
    case Value::Type::Number: return "a number";
    case Value::Type::String: return "a string";
    case Value::Type::List: return "a list";
    case Value::Type::Map: return "a map";
  }
  return {};
}

}  // namespace vmfit::manifest
