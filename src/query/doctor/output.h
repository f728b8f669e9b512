#pragma once

#include <string>

#include "query/doctor/checkup.h"
#include "query/render/list_writer.h"
#include "query/render/terminal.h"

namespace vmfit::doctor {

/// What is fine, a line each, and then the problems with the worst last. Skipped checks are only counted.
std::string doctorText(const Checkup& checkup, const render::Terminal& terminal);

std::string doctorData(const Checkup& checkup, render::ListWriter::Format format);

}  // namespace vmfit::doctor
