#pragma once

#include <string>

#include "query/doctor/checkup.h"
#include "query/render/list_writer.h"
#include "query/render/terminal.h"

namespace vmfit::report {

/// What is fine, a line each, and then the problems with the worst last. Skipped checks are only counted.
std::string doctorText(const doctor::Checkup& checkup, const Terminal& terminal);

std::string doctorData(const doctor::Checkup& checkup, ListWriter::Format format);

}  // namespace vmfit::report
