#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/manifest/document.h"
#include "core/manifest/json.h"

namespace vmfit::test {

/// A JSON value that can be changed.
struct Tree {
  manifest::Value::Type type;
  std::string key;
  std::string text;
  std::vector<Tree> children;

  explicit Tree(const manifest::Value& node) : type(node.type), key(node.key), text(manifest::toJson(node)) {
    for (const auto& child : node.children) children.emplace_back(child);
  }

  /// RFC 6902's add, replace and remove, as strict as the API server: throws where it would fail.
  void apply(std::string_view op, std::string_view pointer, const manifest::Value* value) {
    const auto end = std::min(pointer.find('/', 1), pointer.size());
    const std::string name = unescaped(pointer.substr(1, end - 1));
    const bool isList = type == manifest::Value::Type::List;
    if (!isList && type != manifest::Value::Type::Map) throw std::invalid_argument("no parent for " + name);
    auto at = isList ? children.begin() + std::stol(name) : std::ranges::find(children, name, &Tree::key);
    const bool adds = op == "add" && end == pointer.size();
    if (at > children.end() || (at == children.end() && !adds)) throw std::invalid_argument("no " + name);

    if (end < pointer.size()) {
      at->apply(op, pointer.substr(end), value);
      return;
    }
    if (at != children.end() && !(adds && isList)) at = children.erase(at);
    if (op != "remove") children.emplace(at, *value)->key = name;
  }

  void write(manifest::JsonWriter& out) const {
    if (type == manifest::Value::Type::Map) {
      out.beginObject();
      for (const Tree& child : children) child.write(out.key(child.key));
      out.endObject();
    } else if (type == manifest::Value::Type::List) {
      out.beginArray();
      for (const Tree& child : children) child.write(out);
      out.endArray();
    } else {
      out.raw(text);
    }
  }

  static std::string unescaped(std::string_view token) {
    std::string name;
    for (std::size_t i = 0; i < token.size(); ++i) {
      if (token[i] == '~') {
        name += token.at(++i) == '0' ? '~' : '/';
      } else {
        name += token[i];
      }
    }
    return name;
  }
};

/// The object after a JSON Patch, as compact JSON.
inline std::string applyPatch(const manifest::Value& object, std::string_view patch) {
  Tree tree(object);
  const auto operations = manifest::parseJson(patch).value();
  for (const auto& each : operations.root().children)
    tree.apply(each.stringAt("op"), each.stringAt("path"), each.find("value"));
  std::string json;
  manifest::JsonWriter writer(json);
  tree.write(writer);
  return json;
}

}  // namespace vmfit::test
