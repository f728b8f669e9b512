#include <algorithm>

#include "core/manifest/json.h"
#include "core/manifest/scalar.h"

namespace vmfit::manifest {
namespace {

bool isLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Such as 4Gi or 500m: no YAML reader takes these for a number or a date.
bool isDigitsAndUnit(std::string_view text) {
  const auto unit = text.find_first_not_of("0123456789");
  return unit != 0 && unit != std::string_view::npos &&
         text.find_first_not_of("kmKMGTPi", unit) == std::string_view::npos;
}

/// Errs on the side of quotes, so that readers other than kubectl agree too.
bool canBePlain(std::string_view text) {
  if (isDigitsAndUnit(text)) return true;
  if (text.empty() || (!isLetter(text.front()) && text.front() != '/')) return false;
  if (text.ends_with(' ') || text.ends_with(':')) return false;
  if (text.find(": ") != std::string_view::npos || text.find(" #") != std::string_view::npos) return false;
  if (!std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) return false;
  std::string storage;
  const auto read = resolvePlain(text, storage);
  return read && read->type == Value::Type::String;
}

void appendString(std::string& out, std::string_view text) {
  if (canBePlain(text)) {
    out += text;
  } else {
    appendQuoted(out, text);
  }
}

void appendLeaf(std::string& out, const Value& node) {
  switch (node.type) {
    case Value::Type::Null: out += "null"; break;
    case Value::Type::String: appendString(out, node.text); break;
    case Value::Type::List: out += "[]"; break;
    case Value::Type::Map: out += "{}"; break;
    default: out += node.text;
  }
  out += '\n';
}

void appendKey(std::string& out, std::string_view key, std::size_t indent) {
  // YAML looks no further than 1024 characters for the colon, unless the key is announced.
  constexpr std::size_t kLongestSimpleKey = 1000;
  const std::size_t start = out.size();
  appendString(out, key);
  if (out.size() - start > kLongestSimpleKey) {
    out.insert(start, "? ");
    out.append("\n").append(indent, ' ');
  }
  out += ':';
}

/// The first line has been indented already.
void appendBlock(std::string& out, const Value& node, std::size_t indent) {
  if (node.children.empty()) appendLeaf(out, node);
  for (const Value& child : node.children) {
    if (&child != node.children.data()) out.append(indent, ' ');
    if (node.type == Value::Type::List) {
      out += "- ";
      appendBlock(out, child, indent + 2);
      continue;
    }
    appendKey(out, child.key, indent);
    const std::size_t inner = child.type == Value::Type::List ? indent : indent + 2;
    if (child.children.empty()) {
      out += ' ';
    } else {
      out.append("\n").append(inner, ' ');
    }
    appendBlock(out, child, inner);
  }
}

}  // namespace

std::string toYaml(const Value& node) {
  std::string out;
  appendBlock(out, node, 0);
  return out;
}

}  // namespace vmfit::manifest
