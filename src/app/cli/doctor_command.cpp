#include <memory>

#include "app/cli/command.h"
#include "app/cli/flag_values.h"
#include "io/console/output.h"
#include "io/doctor/cluster_reader.h"
#include "query/doctor/output.h"

namespace vmfit::cli {
namespace {

struct DoctorFlags {
  kube::ConnectionFlags connection;
  std::string vmfitNamespace;
  std::string output = "text";
  std::string failOn = "error";
};

Result<int> runDoctor(const DoctorFlags& flags) {
  const Result<doctor::ClusterInfo> cluster =
      kube::loadConfig(flags.connection).and_then([&](kube::Config config) {
        kube::Client client(std::move(config));
        return doctor::readCluster(client, flags.vmfitNamespace, version());
      });
  if (!cluster) return fail(cluster.error());
  const doctor::Report report = doctor::runChecks(*cluster);
  const auto format = dataFormatOf(flags.output);
  console::print(format ? doctor::doctorData(report, *format)
                        : doctor::doctorText(report, console::standardOutput()));
  using doctor::Status;
  if (report.count(Status::Error) > 0 || (flags.failOn == "warning" && report.count(Status::Warning) > 0))
    return Found;
  return report.count(Status::Unknown) > 0 ? Failed : Fine;
}

}  // namespace

Command doctorCommand() {
  const auto flags = std::make_shared<DoctorFlags>();
  Command command{
      .name = "doctor",
      .summary = "Can this cluster do what is switched on?",
      .footer = R"(It changes nothing: it reads, and makes one dry run.

Examples:
  vmfit doctor
  vmfit doctor --fail-on warning -o json

Exit status: 0 fine, 1 a problem at the failing level, 2 bad usage, no answer
from the cluster, or no such problem but a check that could not be made.)",
      .flags =
          {{"-o,--output", &flags->output, "text, json or yaml", "FORMAT", {"text", "table", "json", "yaml"}},
           {"--fail-on", &flags->failOn, "error (the default) or warning", "LEVEL", {"error", "warning"}},
           {"-n,--namespace", &flags->connection.ns, "Where to make the dry run", "NAME"},
           {"--vmfit-namespace", &flags->vmfitNamespace, "Where vmfit runs, if its webhook does not tell",
            "NAME"}},
      .run = [flags] { return exitStatusOf(runDoctor(*flags)); }};
  for (Flag& flag : connectionFlags(flags->connection)) command.flags.push_back(std::move(flag));
  return command;
}

}  // namespace vmfit::cli
