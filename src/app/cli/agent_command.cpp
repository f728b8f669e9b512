#include <memory>

#include "app/agent/agent.h"
#include "app/agent/locks/gate.h"
#include "app/cli/command.h"
#include "app/cli/daemon.h"
#include "io/console/output.h"
#include "io/daemon/log.h"
#include "io/daemon/termination.h"

namespace vmfit::cli {
namespace {

struct AgentFlags {
  agent::AgentOptions options;
  kube::ConnectionFlags connection;
  std::string sampleInterval = "60s";
  std::string rescueThreshold;
  std::string rescueCap;
  std::string loanTerm;
  std::string halfLife;
  std::string loadTime;
  std::string logLevel = "info";
};

struct GateFlags {
  std::string timeLimit = "60s";
  bool probe = false;
};

Result<void> runAgent(AgentFlags& flags) {
  if (flags.options.node.empty()) return fail("--node is required: the name of the node that this runs on");
  const auto sampleInterval = kube::parseDuration(flags.sampleInterval);
  if (!sampleInterval) return fail("--sample-interval: {}", sampleInterval.error().message);
  flags.options.sampleInterval = *sampleInterval;
  if (!flags.rescueThreshold.empty()) {
    if (auto read =
            readSize("--rescue-threshold", flags.rescueThreshold, flags.options.rescueThreshold.emplace());
        !read)
      return read;
  }
  constexpr std::chrono::seconds kSecond(1);
  agent::AgentOptions& options = flags.options;
  for (const Result<void>& step :
       {readSize("--rescue-cap", flags.rescueCap, options.rescueCap),
        readDuration("--rescue-loan-time", flags.loanTerm, kSecond, options.loanTerm),
        readDuration("--autoscale-half-life", flags.halfLife, 8 * kSecond, options.meter.halfLife),
        readDuration("--autoscale-load-time", flags.loadTime, kSecond, options.meter.loadTime)})
    if (!step) return step;
  const auto connection = kube::loadConfig(flags.connection);
  if (!connection) return fail(connection.error());
  daemon::setLogLevel(daemon::levelNamed(flags.logLevel));
  return agent::runAgent(*connection, flags.options);
}

Result<void> runGate(const GateFlags& flags) {
  if (flags.probe) return agent::probeGate({});
  const auto timeLimit = kube::parseDuration(flags.timeLimit);
  if (!timeLimit) return fail("--time-limit: {}", timeLimit.error().message);
  daemon::Termination termination;
  return agent::runGate({.timeLimit = *timeLimit}, [&] { return termination.waitFor({}); });
}

}  // namespace

Command agentCommand() {
  const auto flags = std::make_shared<AgentFlags>();
  agent::AgentOptions& options = flags->options;
  Command command{
      .name = "agent",
      .summary = "Raise lock limits, and measure and resize VMs, on one node",
      .footer = "The Helm chart runs this on each node where agent.enabled is set.",
      .flags =
          {{"--node", &options.node, "The name of this node", "NAME"},
           {"--status-listen", &options.statusAddress, "For probes and metrics (:8080)", "ADDRESS"},
           {"--metrics-token-file", &options.metricsTokenFile, "Serve /metrics only for this token", "FILE"},
           {"--cgroup-mount", &options.cgroupMount, "The node's cgroups (/sys/fs/cgroup)", "DIR"},
           {"--kubelet-cgroup-root", &options.kubeletCgroupRoot, "The kubelet's cgroupRoot (/)", "PATH"},
           {"--proc-mount", &options.procMount, "The node's processes (/proc)", "DIR"},
           {"--rescue-threshold", &flags->rescueThreshold, "Ask for a rescue under this much room", "SIZE"},
           {"--rescue-cap", &flags->rescueCap, "As for the controller (1Gi)", "SIZE"},
           {"--rescue-loan-time", &flags->loanTerm, "How long a VM may stay above its limit (5m)", "TIME"},
           {"--autoscale", &options.autoscales, "Report what autoscaled guests use"},
           {"--autoscale-half-life", &flags->halfLife, "Of a guest's recent peak (36h)", "TIME"},
           {"--autoscale-load-time", &flags->loadTime, "How long load must last (10m)", "TIME"},
           {"--resize-guests", &options.resizeGuests, "Plug memory and vCPUs as vmfit's controller orders"},
           {"--sample-interval", &flags->sampleInterval, "Between measurements (60s); 0 for none", "TIME"},
           logLevelFlag(flags->logLevel)},
      .run = [flags] { return statusOf(runAgent(*flags)); }};
  for (Flag& flag : connectionFlags(flags->connection)) command.flags.push_back(std::move(flag));
  return command;
}

Command gateCommand() {
  const auto flags = std::make_shared<GateFlags>();
  return {.name = "gate",
          .summary = "Hold a VM's start until the agent is done",
          .footer = "The webhook adds this as a container to the launchers that need it.",
          .flags = {{"--time-limit", &flags->timeLimit, "How long to wait for the agent (60s)", "TIME"},
                    {"--probe", &flags->probe, "Wait for the running gate to open"}},
          .run = [flags] { return statusOf(runGate(*flags)); }};
}

}  // namespace vmfit::cli
