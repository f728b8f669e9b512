#pragma once

#include <string>
#include <vector>

#include "query/render/terminal.h"

namespace vmfit::render {

struct Fact {
  std::string label;  ///< Shown once for a run of facts.
  std::string text;
  Tone tone = Tone::Strong;  ///< Of the label.
};

/// All that is said of one thing, for a terminal or a page.
struct Detail {
  std::vector<Table> tables;
  std::vector<Fact> facts;
};

}  // namespace vmfit::render
