#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/manifest/document.h"
#include "core/manifest/scanner.h"

namespace vmfit::kube {

/// Reads the JSON of a list as it arrives, and holds one item at a time, however long the list is.
class ListReader {
 public:
  explicit ListReader(std::function<void(const manifest::Value&)> visit) : visit_(std::move(visit)) {}

  Result<void> feed(std::string_view piece) { return scan(piece, false); }
  /// The list without its items.
  Result<manifest::Document> finish();

 private:
  Result<void> scan(std::string_view piece, bool atEnd);
  Result<void> passItem();

  std::function<void(const manifest::Value&)> visit_;
  manifest::JsonScanner scanner_;
  std::string unscanned_;
  std::string envelope_;
  std::string item_;
  bool inItems_ = false;
};

}  // namespace vmfit::kube
