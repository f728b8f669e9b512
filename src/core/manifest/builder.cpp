#include "core/manifest/builder.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <set>
#include <utility>

namespace vmfit::manifest {
namespace {

/// Quick, and right for nearly every map; large ones are left to the method that is not quadratic.
bool plainlyUnique(std::span<const Value> members) {
  constexpr std::size_t kSmallMap = 32;
  if (members.size() > kSmallMap) return false;
  for (std::size_t i = 1; i < members.size(); ++i) {
    for (const Value& earlier : members.first(i)) {
      if (earlier.key == members[i].key) return false;
    }
  }
  return true;
}

/// One block holds an ordinary document.
std::size_t firstBlockBytes(std::size_t inputBytes) {
  return std::clamp<std::size_t>(inputBytes * 6, 512, std::size_t{1} << 20U);
}

}  // namespace

Builder::Builder(const ParseOptions& options, std::size_t inputBytes)
    : options_(options), arena_(std::make_unique<Document::Arena>(firstBlockBytes(inputBytes))) {
  pending_.reserve(64);
  open_.reserve(16);
}

bool Builder::refuse(std::string message, int line) {
  error_ = Error{std::move(message), line};
  return false;
}

bool Builder::refuseAsOverLimit(std::string message, int line) {
  error_ = Error{std::move(message), line, true};
  return false;
}

std::string_view Builder::copy(std::string_view text) {
  if (text.empty()) return "";
  auto* kept = static_cast<char*>(arena_->allocate(text.size(), 1));
  std::memcpy(kept, text.data(), text.size());  // ranges::copy goes byte by byte in libstdc++ 12
  return {kept, text.size()};
}

std::string_view Builder::keep(std::string_view text) {
  const std::less<> before;
  const bool isAdopted =
      !before(text.data(), adopted_.data()) && before(text.data(), adopted_.data() + adopted_.size());
  return isAdopted ? text : copy(text);
}

std::span<const Value> Builder::keep(std::span<const Value> nodes) {
  if (nodes.empty()) return {};
  auto* kept = static_cast<Value*>(arena_->allocate(nodes.size_bytes(), alignof(Value)));
  std::uninitialized_copy_n(nodes.begin(), nodes.size(), kept);
  return {kept, nodes.size()};
}

bool Builder::count(const Extent& extent, int line) {
  total_.values += extent.values;
  total_.bytes += extent.bytes;
  total_.depth = std::max(total_.depth, open_.size() + extent.depth);
  const bool within = total_.depth <= kMostDepth && total_.values <= options_.mostValues &&
                      total_.bytes <= options_.mostTextBytes;
  return within || refuseExcess(line);
}

bool Builder::refuseExcess(int line) {
  if (total_.depth > kMostDepth)
    return refuseAsOverLimit(fmt::format("nesting is deeper than the limit of {} levels", kMostDepth), line);
  const std::string limit = total_.values > options_.mostValues
                                ? fmt::format("{} values", options_.mostValues)
                                : fmt::format("{} MiB", options_.mostTextBytes >> 20U);
  return refuseAsOverLimit("with aliases and parameters expanded, the document is over the limit of " + limit,
                           line);
}

bool Builder::add(Value node, const Extent& extent, int line) {
  if (!count(extent, line)) return false;
  node.key = std::exchange(key_, {});
  node.line = keyLine_ != 0 ? std::exchange(keyLine_, 0) : line;
  pending_.push_back(node);
  lastExtent_ = extent;
  return true;
}

bool Builder::key(std::string_view name, int line) {
  key_ = keep(name);
  keyLine_ = line;
  return count({.bytes = name.size()}, line);
}

bool Builder::scalar(Value::Type type, std::string_view text, int line) {
  return add({.type = type, .text = keep(text)}, {.values = 1, .bytes = text.size()}, line);
}

bool Builder::repeat(const Subtree& subtree, int line) { return add(subtree.node, subtree.extent, line); }

bool Builder::open(Value::Type type, int line) {
  const Open opened{pending_.size(), total_};
  if (!add({.type = type}, {.values = 1, .depth = 1}, line)) return false;
  open_.push_back(opened);
  total_.depth = open_.size();
  return true;
}

void Builder::close() {
  const auto [index, before] = open_.back();
  open_.pop_back();
  if (pending_[index].type == Value::Type::Map) dropOverriddenMembers(index + 1);
  pending_[index].children = keep(std::span(pending_).subspan(index + 1));
  pending_.erase(pending_.begin() + static_cast<std::ptrdiff_t>(index) + 1, pending_.end());
  lastExtent_ = {total_.values - before.values, total_.bytes - before.bytes, total_.depth - open_.size()};
  total_.depth = std::max(total_.depth, before.depth);
}

void Builder::dropOverriddenMembers(std::size_t first) {
  const auto members = std::span(pending_).subspan(first);
  if (plainlyUnique(members)) return;
  std::set<std::string_view> later;  // not hashed, so that no choice of keys makes this slow
  std::size_t kept = members.size();
  for (std::size_t i = members.size(); i-- > 0;) {
    if (later.insert(members[i].key).second) members[--kept] = members[i];
  }
  const auto start = pending_.begin() + static_cast<std::ptrdiff_t>(first);
  pending_.erase(start, start + static_cast<std::ptrdiff_t>(kept));
}

bool Builder::mergeLast() {
  const Value merged = pending_.back();
  pending_.pop_back();
  const auto maps = merged.type == Value::Type::List ? merged.children : std::span(&merged, 1);
  // Backwards, because later members override earlier ones and the first map is to win.
  for (std::size_t i = maps.size(); i-- > 0;) {
    const Value& map = maps[i];
    if (map.type != Value::Type::Map)
      return refuse("a merge key (<<) needs a map or a list of maps", merged.line);
    if (!count({.values = map.children.size()}, merged.line)) return false;
    pending_.insert(pending_.end(), map.children.begin(), map.children.end());
  }
  return true;
}

Document Builder::finish() && {
  const Value* root = keep(std::span(pending_)).data();
  return {std::move(arena_), root};
}

}  // namespace vmfit::manifest
