#pragma once

#include <span>
#include <string>
#include <string_view>

#include "app/cli/command.h"

namespace vmfit::cli {

/// The first argument with which a shell or kubectl asks what a word could become.
constexpr std::string_view kCompletionRequest = "__complete";

/// `words` follow the program's name, and the last is the unfinished one. The reply is in Cobra's format,
/// which kubectl asks of a plugin: a line "WORD<tab>MEANING" for each candidate, then ":0" if file names fit,
/// ":16" if folders do, or else ":4". For `--flag=VALUE` the candidates are the values alone.
std::string completionsOf(std::span<const std::string> words, std::span<const Command> commands);

}  // namespace vmfit::cli
