#pragma once

#include <span>
#include <string>

#include "query/render/list_writer.h"
#include "query/render/terminal.h"
#include "query/why/diagnosis.h"

namespace vmfit::report {

// `forbidden` names the kinds that the cluster would not show.

std::string whyText(const diagnosis::Diagnosis& diagnosis, std::span<const std::string> forbidden,
                    const Terminal& terminal);

std::string whyData(const diagnosis::Diagnosis& diagnosis, std::span<const std::string> forbidden,
                    ListWriter::Format format);

}  // namespace vmfit::report
