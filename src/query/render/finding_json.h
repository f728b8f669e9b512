#pragma once

#include <span>

#include "core/rules/finding.h"
#include "query/render/list_writer.h"

namespace vmfit::render {

/// The member `shortages`, unless there are none.
void writeShortages(manifest::JsonWriter& out, const cluster::Shortages& shortages);
void writeFinding(manifest::JsonWriter& out, const rules::Finding& finding);
void writeFindings(manifest::JsonWriter& out, std::string_view key, std::span<const rules::Finding> findings);

}  // namespace vmfit::render
