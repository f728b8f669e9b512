#pragma once

#include <string>

#include "query/drain/drain.h"
#include "query/render/list_writer.h"
#include "query/render/terminal.h"

// The formats of `can-drain`.
namespace vmfit::drain {

/// With `detail`, every VM of every node. Otherwise that is shown only for nodes that were named.
std::string drainText(const Drain& drain, const render::Terminal& terminal, bool detail);
std::string drainData(const Drain& drain, render::ListWriter::Format format);
std::string drainPage(const Drain& drain, std::string_view toolVersion);

}  // namespace vmfit::drain
