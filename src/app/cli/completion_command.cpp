// The scripts know no command and no flag. They pass the words to `vmfit __complete`, and show its reply.
#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "app/cli/command.h"
#include "core/base/text.h"
#include "io/console/output.h"

namespace vmfit::cli {
namespace {

constexpr std::string_view kBashScript = R"script(# bash completion for vmfit
_vmfit() {
  local line=${COMP_LINE:0:COMP_POINT} words reply
  # COMP_WORDS is also split at "=" and ":". Without -r, an escaped space stays in its word.
  # shellcheck disable=SC2162
  read -a words <<<"$line"
  [[ $line == *[^\\][[:space:]] ]] && words+=("")
  mapfile -t reply < <("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)
  ((${#reply[@]} > 0)) || return
  case ${reply[-1]} in
  :0) compopt -o default ;;
  :16) compopt -o dirnames ;;
  esac
  unset 'reply[-1]'
  COMPREPLY=("${reply[@]%%$'\t'*}")
}
complete -F _vmfit vmfit
)script";

constexpr std::string_view kZshScript = R"script(#compdef vmfit
_vmfit() {
  local -a reply candidates
  reply=("${(@f)$(${~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  compset -P 1 '-*='
  case $reply[-1] in
  :0) _files ;;
  :16) _files -/ ;;
  *)
    candidates=("${(@)reply[1,-2]/$'\t'/:}")
    _describe vmfit candidates
    ;;
  esac
}
# Loaded from fpath, this file is the function's first call.
if [[ $funcstack[1] == _vmfit ]]; then _vmfit; else compdef _vmfit vmfit; fi
)script";

constexpr std::string_view kFishScript = R"script(# fish completion for vmfit
function __vmfit_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l option (string match -r -- '^-[^=]*=' "$typed"; or echo)
    set -l value (string replace -r -- '^-[^=]*=' '' "$typed")
    set -l reply ($words[1] __complete $words[2..] "$typed" 2>/dev/null)
    set -l directive "$reply[-1]"
    set -e reply[-1]
    switch $directive
        case :0
            set reply (__fish_complete_path "$value")
        case :16
            set reply (__fish_complete_directories "$value")
    end
    string join \n -- "$option"$reply
end
complete -c vmfit -f -a '(__vmfit_complete)'
)script";

constexpr std::string_view kKubectlScript = R"script(#!/bin/sh
# kubectl finds this on PATH as kubectl_complete-vmfit, and runs it to complete "kubectl vmfit".
exec kubectl-vmfit __complete "$@"
)script";

struct CompletionScript {
  std::string_view shell;
  std::string_view text;
};

constexpr auto kCompletionScripts = std::to_array<CompletionScript>(
    {{"bash", kBashScript}, {"zsh", kZshScript}, {"fish", kFishScript}, {"kubectl", kKubectlScript}});

}  // namespace

Command completionCommand() {
  const auto shell = std::make_shared<std::string>();
  std::vector<std::string> shells;
  shells.reserve(kCompletionScripts.size());
  for (const CompletionScript& script : kCompletionScripts) shells.emplace_back(script.shell);
  return {.name = "completion",
          .summary = "Print a script that completes commands, flags and values",
          .footer = R"(Examples:
  vmfit completion bash > ~/.local/share/bash-completion/completions/vmfit
  vmfit completion zsh > "${fpath[1]}/_vmfit"
  vmfit completion fish > ~/.config/fish/completions/vmfit.fish
  vmfit completion kubectl > ~/.local/bin/kubectl_complete-vmfit

The last completes "kubectl vmfit" wherever kubectl is completed, once it is
executable and on PATH.)",
          .flags = {{"SHELL", shell.get(), joined(shells), " ", shells}},
          .run = [shell, shells] {
            const auto* script = std::ranges::find(kCompletionScripts, *shell, &CompletionScript::shell);
            if (script == kCompletionScripts.end()) {
              console::printError("name one of " + joined(shells));
              return Failed;
            }
            console::print(script->text);
            return Fine;
          }};
}

}  // namespace vmfit::cli
