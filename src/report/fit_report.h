#pragma once

#include <string>

#include "report/list_writer.h"
#include "report/terminal.h"
#include "whatif/fit.h"

// The formats of `fit`.
namespace vmfit::report {

struct FitView {
  bool detail = false;  ///< The edits and reasons of each workload, in place of a row.
  bool wide = false;    ///< No name is shortened.
};

std::string fitText(const whatif::Fit& fit, const Terminal& terminal, FitView view);
std::string fitData(const whatif::Fit& fit, ListWriter::Format format);

}  // namespace vmfit::report
