#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/manifest/document.h"

namespace vmfit::manifest {

/// Makes a Document from values given in reading order, and enforces the limits.
/// A call that returns false has set `error()`, and ends the work.
class Builder {
 public:
  /// What a subtree would hold if its aliases were written out.
  struct Extent {
    std::size_t values = 0;
    std::size_t bytes = 0;
    std::size_t depth = 0;
  };

  struct Subtree {
    Value node;
    Extent extent;
  };

  Builder(const ParseOptions& options, std::size_t inputBytes);

  /// Copies the input into the document at once. Keys and scalars that point into the copy are then kept as
  /// they are.
  std::string_view adopt(std::string_view input) { return adopted_ = copy(input); }

  /// Names the next value.
  bool key(std::string_view name, int line);
  bool scalar(Value::Type type, std::string_view text, int line);
  bool open(Value::Type type, int line);
  void close();

  /// The value just completed.
  Subtree last() const { return {pending_.back(), lastExtent_}; }
  /// Adds an earlier value again, sharing its nodes.
  bool repeat(const Subtree& subtree, int line);
  /// Replaces the member just completed, a map or a list of maps, by the members of those maps.
  bool mergeLast();
  /// Takes the value just completed out of the tree. It can still be repeated.
  void dropLast() { pending_.pop_back(); }

  bool refuse(std::string message, int line);
  bool refuseAsOverLimit(std::string message, int line);
  const std::optional<Error>& error() const { return error_; }
  /// After exactly one whole value.
  Document finish() &&;

 private:
  struct Open {
    std::size_t index;  ///< In `pending_`; its children follow it.
    Extent before;
  };

  bool add(Value node, const Extent& extent, int line);
  bool count(const Extent& extent, int line);
  bool refuseExcess(int line);
  void dropOverriddenMembers(std::size_t first);
  std::string_view copy(std::string_view text);
  std::string_view keep(std::string_view text);
  std::span<const Value> keep(std::span<const Value> nodes);

  ParseOptions options_;
  std::unique_ptr<Document::Arena> arena_;
  std::string_view adopted_;
  std::vector<Value> pending_;
  std::vector<Open> open_;
  std::string_view key_;
  int keyLine_ = 0;  ///< 0 while no key waits for its value.
  Extent total_;     ///< Its depth is the greatest reached inside the innermost open value.
  Extent lastExtent_;
  std::optional<Error> error_;
};

}  // namespace vmfit::manifest
