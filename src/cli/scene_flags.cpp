#include "cli/scene_flags.h"

#include <algorithm>
#include <iterator>

namespace vmfit::cli {

std::vector<Flag> SceneFlags::describe() {
  const std::string input = "Input";
  std::vector<Flag> flags{
      {"NAME", &names, "Only these, such as vm/db, from -f or the cluster", " "},
      {"-f,--filename", &files, "A file, a folder, or - for standard input", "PATH", {}, input},
      {"-R,--recursive", &recursive, "Descend into the folders given with -f", "", {}, input},
      {"-n,--namespace",
       &connection.ns,
       "The namespace to read, or of objects without one",
       "NAME",
       {},
       input},
      {"-A,--all-namespaces", &allNamespaces, "Read every namespace of the cluster", "", {}, input},
      {"-l,--selector", &selector, "Only workloads with these labels", "QUERY", {}, input},
      {"--live", &live, "With -f: take the context from the cluster", "", {}, input},
      {"-p,--param", &parameters, "A parameter of an OpenShift Template", "NAME=VALUE", {}, input},
      {"--kubevirt-version", &kubevirtVersion, "Such as 1.8.4, v1.9 or main", "RELEASE", {}, input},
      {"--kata-config",
       &kataConfigs,
       "Kata's configuration.toml, for one class or all",
       "[CLASS=]FILE",
       {},
       input}};
  std::ranges::move(connectionFlags(connection), std::back_inserter(flags));
  return flags;
}

Result<manifest::Parameters> SceneFlags::templateParameters() const {
  manifest::Parameters values;
  for (const std::string& parameter : parameters) {
    const auto equals = parameter.find('=');
    if (equals == 0 || equals == std::string::npos) return fail("-p takes NAME=VALUE");
    values[parameter.substr(0, equals)] = parameter.substr(equals + 1);
  }
  return values;
}

}  // namespace vmfit::cli
