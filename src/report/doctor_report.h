#pragma once

#include <string>

#include "doctor/checkup.h"
#include "report/list_writer.h"
#include "report/terminal.h"

namespace vmfit::report {

/// What is fine, a line each, and then the problems with the worst last. Skipped checks are only counted.
std::string doctorText(const doctor::Checkup& checkup, const Terminal& terminal);

std::string doctorData(const doctor::Checkup& checkup, ListWriter::Format format);

}  // namespace vmfit::report
