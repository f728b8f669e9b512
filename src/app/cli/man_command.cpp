#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "app/cli/command.h"
#include "core/base/text.h"
#include "io/console/output.h"

namespace vmfit::cli {
namespace {

constexpr std::string_view kManIntroduction = R"(.SH SYNOPSIS
.B vmfit
.I COMMAND
.RI [ OPTIONS ]
.br
.B kubectl vmfit
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
A VM in a Kubernetes pod has three sizes that must agree: the guest's, the pod's
cgroup, and the memory lock limit.
vmfit predicts them, keeps them right, and changes them without a migration.
It reads manifests with
.BR \-f ,
and otherwise the cluster that kubectl would use.
)";

constexpr std::string_view kManEnding = R"(.SH ENVIRONMENT
.TP
.B KUBECONFIG
The kubeconfig files, as for kubectl.
.TP
.B NO_COLOR
If it is set, nothing is coloured.
.SH EXIT STATUS
0 if all is well, 1 for a finding, and 2 for bad usage or unreadable input.
Each command says above what a finding is.
.SH SEE ALSO
.BR kubectl (1),
and the manual in
.I share/doc/vmfit
under the prefix where vmfit is installed.
)";

/// Text that roff prints as it is, so that an example can be copied from the page.
std::string roff(std::string_view text) {
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char c : text) {
    switch (c) {
      case '\\': escaped += "\\e"; break;
      case '-': escaped += "\\-"; break;
      case '\'': escaped += "\\(aq"; break;
      case '~': escaped += "\\(ti"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string manEntry(const Flag& flag) {
  const std::string_view value = trimmed(flag.valueName);
  return fmt::format(".TP\n\\fB{}\\fR{}\n{}\n", roff(joined(flag.spellings())),
                     value.empty() ? "" : fmt::format(" \\fI{}\\fR", roff(value)), roff(flag.help));
}

/// As in --help: the plain options, and then each group in the order of its first flag.
std::string manFlags(const std::vector<Flag>& flags) {
  std::vector<std::string> groups{Flag().group};
  for (const Flag& flag : flags) {
    if (!flag.group.empty() && std::ranges::count(groups, flag.group) == 0) groups.push_back(flag.group);
  }
  std::string text;
  for (const std::string& group : groups) {
    if (group != groups.front()) text += fmt::format(".PP\n{}:\n", roff(group));
    for (const Flag& flag : flags) {
      if (flag.group == group) text += manEntry(flag);
    }
  }
  return text;
}

/// Indented lines are examples, and keep their shape.
std::string manFooter(std::string_view footer) {
  std::string text = footer.empty() ? "" : ".PP\n";
  bool inExample = false;
  while (!footer.empty()) {
    const std::string_view line = takeUntil(footer, '\n');
    if (line.starts_with(' ') != inExample) {
      inExample = !inExample;
      text += inExample ? ".EX\n" : ".EE\n";
    }
    text += line.empty() ? ".PP\n" : roff(line) + "\n";
  }
  return inExample ? text + ".EE\n" : text;
}

int printManPage() {
  console::print(
      fmt::format(".TH VMFIT 1 \"\" \"vmfit {}\" \"User Commands\"\n.nh\n.SH NAME\nvmfit \\- {}\n{}",
                  version(), roff(kPurpose), kManIntroduction));
  std::string group;
  for (const Command& command : allCommands()) {
    if (std::exchange(group, command.group) != command.group)
      console::print(fmt::format(".SH {}\n", roff(group)));
    console::print(fmt::format(".SS vmfit {}\n{}\n{}{}", roff(command.name), roff(command.summary),
                               manFlags(command.flags), manFooter(command.footer)));
  }
  console::print(kManEnding);
  return Fine;
}

}  // namespace

Command manCommand() {
  return {.name = "man",
          .summary = "Print the manual page",
          .footer = "Examples:\n  vmfit man | man -l -",
          .run = printManPage};
}

}  // namespace vmfit::cli
