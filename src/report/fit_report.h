#pragma once

#include <string>

#include "report/list_writer.h"
#include "report/terminal.h"
#include "whatif/fit.h"

// The formats of `fit`.
namespace vmfit::report {

/// With `detail`, each workload's edits and obstacles; without, one row for each.
std::string fitText(const whatif::Fit& fit, const Terminal& terminal, bool detail);
std::string fitData(const whatif::Fit& fit, ListWriter::Format format);

}  // namespace vmfit::report
