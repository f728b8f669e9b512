#pragma once

#include <string>

#include "core/resize/forecast.h"
#include "query/render/terminal.h"

namespace vmfit::resize {

struct ResizeReport {
  api::ObjectRef object;
  Forecast forecast;
  std::string patch;
  std::vector<std::string> assumptions;
};

std::string toText(const ResizeReport& report, const render::Terminal& terminal);
std::string toJson(const ResizeReport& report);

}  // namespace vmfit::resize
