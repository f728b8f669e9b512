#pragma once

#include <optional>
#include <string>
#include <vector>

#include "query/diff/difference.h"
#include "query/render/terminal.h"

// What the formats of `diff` that are for people say alike. Nothing here is escaped.
namespace vmfit::diff {

/// "3 of 12 workloads change. Memory requested: 40Gi to 41Gi (+1Gi). 1 would no longer start."
std::string headlineOf(const Difference& difference);
/// "KubeVirt 1.8.4 to 1.9.0", "KubeVirt 1.9.0", or empty.
std::string releasesOf(const Difference& difference);
/// "would no longer start", "would not start", "would no longer migrate", or empty.
std::string_view lossOf(const Change& change);
/// "applies live", "applies by migration", "applies at a restart", or empty.
std::string_view appliesInWords(const Change& change);
/// "n1 would be stuck in a drain: tenant/db blocks: ...".
std::string describe(const cluster::LostDrain& lost);
/// The loss, "added", "removed", or what changed most: "page-tables -32Mi".
std::string gistOf(const Change& change);
/// Whether the finding is given as the reason for the loss already.
bool isReasonOf(const Change& change, const rules::Finding& finding);

/// To four or five digits: "512Mi", "16.27Gi", "3.5Ti".
std::string roughly(Bytes bytes);
/// "+32Mi", "-1.5Gi" or "0".
std::string signedSize(Bytes change);
/// The name, before, after and the change. "-" stands for a figure that is absent.
std::vector<std::string> cellsOf(const Delta& delta);

/// A table whose first column holds names and whose last may hold a sentence.
struct DiffTable {
  std::vector<render::Table::Column> columns;
  std::vector<std::vector<std::string>> rows;
  std::size_t omitted = 0;
};

/// Each has at most `most` rows.
DiffTable workloadTable(const Difference& difference, std::size_t most);
DiffTable termTable(const Difference& difference, std::size_t most);
DiffTable namespaceTable(const Difference& difference, std::size_t most);
DiffTable nodeTable(const Difference& difference, std::size_t most);

}  // namespace vmfit::diff
