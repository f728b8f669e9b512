#pragma once

#include <string_view>

#include "core/api/meta.h"
#include "core/base/result.h"
#include "query/render/terminal.h"

namespace vmfit::cli {

enum ExitStatus : int {  // NOLINT(performance-enum-size): it is main's return value
  Fine = 0,
  Found = 1,   ///< A finding at the failing level, or a refused VM.
  Failed = 2,  ///< Bad usage or unreadable input.
};

/// What standard output can show: colour and a width only on a terminal, and no colour under NO_COLOR.
report::Terminal standardOutput();

void print(std::string_view text);
/// False, with a message, if anything that was printed did not arrive.
bool flushOutput();

/// One printable line on standard error.
void printError(std::string_view message, const model::Source& source = {});
void printWarning(std::string_view message, const model::Source& source);
void printNote(std::string_view message);

/// Prints the error, if that is what a command ended with.
int exitStatusOf(const Result<int>& outcome);

}  // namespace vmfit::cli
