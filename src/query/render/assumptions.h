#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "query/render/terminal.h"

namespace vmfit::render {

/// The assumptions of many workloads, each once, in the order first met.
class Assumptions {
 public:
  void add(std::span<const std::string> more) {
    for (const std::string& each : more) {
      if (list_.size() < kMost && std::ranges::find(list_, each) == list_.end()) list_.push_back(each);
    }
  }

  const std::vector<std::string>& list() const { return list_; }

  std::string render(const Terminal& terminal) const {
    constexpr std::size_t kShown = 6;
    std::string out;
    for (std::size_t i = 0; i < std::min(list_.size(), kShown); ++i) {
      out += terminal.paragraph(i == 0 ? "Assumed: " : "         ", list_[i], Tone::Faint);
    }
    if (list_.size() > kShown) out += terminal.paragraph("         ", "and more, which -o json lists");
    return out;
  }

 private:
  /// Some name an object, and a fleet could have one for each.
  static constexpr std::size_t kMost = 1000;

  std::vector<std::string> list_;
};

}  // namespace vmfit::render
