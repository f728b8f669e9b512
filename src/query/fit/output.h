#pragma once

#include <string>

#include "query/fit/fit.h"
#include "query/render/list_writer.h"
#include "query/render/terminal.h"

// The formats of `fit`.
namespace vmfit::fit {

struct FitView {
  bool detail = false;  ///< The edits and reasons of each workload, in place of a row.
  bool wide = false;    ///< No name is shortened.
};

std::string fitText(const Fit& fit, const render::Terminal& terminal, FitView view);
std::string fitData(const Fit& fit, render::ListWriter::Format format);

}  // namespace vmfit::fit
