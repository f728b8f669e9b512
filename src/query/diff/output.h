#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "core/cluster/workload_set.h"
#include "query/diff/difference.h"
#include "query/render/list_writer.h"
#include "query/render/terminal.h"

// The formats of `diff`.
namespace vmfit::diff {

enum class DiffDepth : std::uint8_t {
  Brief,   ///< Every figure of a few workloads, or the first rows of each table.
  Wide,    ///< Every row.
  Detail,  ///< Every figure of every workload.
};

std::string diffText(const Difference& difference, const render::Terminal& terminal, DiffDepth depth);
/// Short enough for a comment on a pull request, however large the fleet.
std::string diffMarkdown(const Difference& difference);
/// One row for each workload that differs.
std::string diffCsv(const Difference& difference);
/// Hands the document to `emit` piece by piece.
void writeDiffData(const Difference& difference, render::ListWriter::Format format,
                   const cluster::ForEach& forEach, const std::function<void(std::string_view)>& emit);

}  // namespace vmfit::diff
