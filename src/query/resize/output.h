#pragma once

#include <string>

#include "core/resize/forecast.h"
#include "query/render/terminal.h"

namespace vmfit::report {

struct ResizeReport {
  model::ObjectRef object;
  plan::Forecast forecast;
  std::string patch;
  std::vector<std::string> assumptions;
};

std::string toText(const ResizeReport& report, const Terminal& terminal);
std::string toJson(const ResizeReport& report);

}  // namespace vmfit::report
