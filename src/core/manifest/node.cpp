#include "core/manifest/node.h"

#include <algorithm>

namespace vmfit::manifest {

const Node* Node::find(std::string_view name) const {
  if (type != Type::Map) return nullptr;
  for (const Node& child : children) {
    if (child.key == name) return &child;
  }
  return nullptr;
}

std::string_view Node::stringAt(std::string_view name) const {
  const Node* member = find(name);
  return member && member->type == Type::String ? member->text : std::string_view();
}

bool identical(const Node& a, const Node& b) {
  return a.type == b.type && a.line == b.line && a.key == b.key && a.text == b.text &&
         std::ranges::equal(a.children, b.children, identical);
}

std::string_view describe(Node::Type type) {
  switch (type) {
    case Node::Type::Null: return "null";
    case Node::Type::Bool: return "true or false";
    case Node::Type::Number: return "a number";
    case Node::Type::String: return "a string";
    case Node::Type::List: return "a list";
    case Node::Type::Map: return "a map";
  }
  return {};
}

}  // namespace vmfit::manifest
