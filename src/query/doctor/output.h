#pragma once

#include <string>

#include "query/doctor/checks.h"
#include "query/render/list_writer.h"
#include "query/render/terminal.h"

namespace vmfit::doctor {

/// What is fine, a line each, and then the problems with the worst last. Skipped checks are only counted.
std::string doctorText(const Report& report, const render::Terminal& terminal);

std::string doctorData(const Report& report, render::ListWriter::Format format);

}  // namespace vmfit::doctor
