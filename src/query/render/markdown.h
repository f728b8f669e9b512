#pragma once

#include <span>
#include <string>
#include <string_view>

#include "query/render/terminal.h"

// GitHub and GitLab find mentions, references, links and emoji after they have undone backslash escapes.
// Only a code span keeps text from them, so that is how these functions quote.
namespace vmfit::render {

/// A name as a code span, safe in a table too. Backticks and bars become \x60 and \x7c.
std::string markdownCode(std::string_view text);

/// A sentence for a table cell or the rest of a line: plain words stay, and all others become code spans.
std::string markdownText(std::string_view text);

/// The two first lines of a table. The titles are Markdown already, and so are the cells of a row.
std::string markdownHeader(std::span<const Table::Column> columns);
std::string markdownRow(std::span<const std::string> cells);

}  // namespace vmfit::render
