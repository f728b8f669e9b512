#include "io/kube/list_reader.h"

#include <utility>

#include "core/base/text.h"
#include "io/kube/decoding.h"

namespace vmfit::kube {

using manifest::Mark;

Result<manifest::Document> ListReader::finish() {
  return scan({}, true).and_then([&] { return decodeObjects(envelope_); });
}

Result<void> ListReader::scan(std::string_view piece, bool atEnd) {
  unscanned_ += piece;
  std::string_view rest = unscanned_;
  for (bool more = true; more;) {
    const manifest::Step step = scanner_.scan(rest, atEnd);
    std::string& text = inItems_ ? item_ : envelope_;
    text += rest.substr(0, step.mark == Mark::NextItem ? step.size - 1 : step.size);  // without the comma
    rest.remove_prefix(step.size);
    if (text.size() > manifest::kMostDocumentBytes)
      return fail("an object is larger than {} MiB", manifest::kMostDocumentBytes >> 20U);
    if (step.mark == Mark::NextItem || step.mark == Mark::EndOfItems)
      if (Result<void> passed = passItem(); !passed) return passed;
    inItems_ = step.mark == Mark::FirstItem || (inItems_ && step.mark != Mark::EndOfItems);
    more = step.mark != Mark::None && !rest.empty();
  }
  unscanned_.erase(0, unscanned_.size() - rest.size());
  return {};
}

Result<void> ListReader::passItem() {
  const std::string text = std::exchange(item_, {});
  if (trimmed(text).empty()) return {};
  return decodeObjects(text).map([&](const manifest::Document& item) { visit_(item.root()); });
}

}  // namespace vmfit::kube
