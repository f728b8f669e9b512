#pragma once

#include <optional>
#include <string_view>

#include "core/api/workload.h"
#include "core/sizing/environment.h"
#include "query/render/list_writer.h"

// Values that several commands take, so that all take and refuse the same.
namespace vmfit::cli {

/// Any quantity that is not negative.
Result<Quantity> amountAfter(std::string_view flag, std::string_view text);
/// Likewise, but not one that seems to have lost its unit, such as 64 or 512m.
Result<Quantity> sizeAfter(std::string_view flag, std::string_view text);

/// A name after --instancetype that stands for nothing is a mistake of usage, and no verdict on a VM.
Result<void> requireInstancetype(const api::Reference& instancetype, std::string_view ns,
                                 const sizing::Environment& env);

/// For `-o json` and `-o yaml`.
std::optional<render::ListWriter::Format> dataFormatOf(std::string_view output);
/// The default output, which every command takes under both names.
inline bool isPlainOutput(std::string_view output) { return output == "text" || output == "table"; }

}  // namespace vmfit::cli
