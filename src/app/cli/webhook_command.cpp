#include <memory>

#include "app/cli/command.h"
#include "app/cli/daemon.h"
#include "app/webhook/webhook.h"
#include "io/console/output.h"
#include "io/daemon/log.h"

namespace vmfit::cli {
namespace {

using namespace std::chrono_literals;

struct WebhookFlags {
  kube::ConnectionFlags connection;
  webhook::Options options;
  InstallationFlags installation;
  std::string drain;
  std::string gateTimeLimit;
  std::string lifetime;
  std::string watchPeriod;
  std::string logLevel = "info";
};

Result<void> checkCertificateFlags(const webhook::CertificateOptions& given) {
  const bool hasFiles = !given.certificateFile.empty() && !given.keyFile.empty();
  const bool hasSecret = !given.secret.empty() && !given.hosts.empty();
  const bool mixed = !given.secret.empty() && !(given.certificateFile.empty() && given.keyFile.empty());
  if ((hasFiles || hasSecret) && !mixed) return {};
  return fail(
      "pass either --tls-cert-file and --tls-key-file, or --certificate-secret and --certificate-host");
}

Result<webhook::Options> optionsOf(const WebhookFlags& flags) {
  webhook::Options options = flags.options;
  if (const Result<void> read = flags.installation.readInto(options.settings); !read)
    return fail(read.error());
  if (options.settings.inPlace.overhead && options.settings.controllerAccount.empty())
    return fail("--in-place needs --controller-account");
  if (options.settings.agent && options.settings.gate.image.empty())
    return fail("--agent needs --gate-image");
  for (const Result<void>& step :
       {flags.installation.readInto(options.namespaces),
        readDuration("--drain", flags.drain, 0s, options.drain),
        readDuration("--gate-time-limit", flags.gateTimeLimit, 1s, options.settings.gate.timeLimit),
        readDuration("--watch-period", flags.watchPeriod, 1s, options.watch.period),
        readDuration("--certificate-lifetime", flags.lifetime, 10s, options.certificate.lifetime),
        checkCertificateFlags(options.certificate)})
    if (!step) return fail(step.error());
  return options;
}

int serveWebhook(const WebhookFlags& flags) {
  daemon::setLogLevel(daemon::levelNamed(flags.logLevel));
  return statusOf(optionsOf(flags).and_then([&](const webhook::Options& options) {
    return kube::loadConfig(flags.connection).and_then([&](const kube::Config& config) {
      return webhook::run(options, config);
    });
  }));
}

}  // namespace

Command webhookCommand() {
  const auto flags = std::make_shared<WebhookFlags>();
  webhook::Options& options = flags->options;
  webhook::CertificateOptions& certificate = options.certificate;
  const std::string tls = "Certificate (two files, or a Secret and a host)";
  Command command{
      .name = "webhook",
      .summary = "Keep pods right at admission (runs in the cluster)",
      .footer = "The Helm chart runs this; see docs/install.md.",
      .flags =
          {{"--listen", &options.listen, "For the API server (default :8443)", "[HOST]:PORT"},
           {"--status-listen", &options.statusListen, "For /healthz, /readyz and /metrics (default :8080)",
            "[HOST]:PORT"},
           flags->installation.tenantOverheadFlag(),
           {"--fit-helpers", &options.settings.fitsHelpers,
            "Fit helper containers to LimitRanges (default true)"},
           {"--mark-kata-pods", &options.settings.marksKataPods,
            "Annotate them even where no remedy is needed"},
           {"--agent", &options.settings.agent, "Leave lock limits to the node agent"},
           {"--gate-image", &options.settings.gate.image, "vmfit's image, for start gates; --agent needs it",
            "IMAGE"},
           {"--gate-time-limit", &flags->gateTimeLimit, "How long they wait for the agent (default 1m)",
            "TIME"},
           flags->installation.inPlaceFlag(),
           flags->installation.namespaceSelectorFlag(),
           flags->installation.architecturesFlag(),
           {"--metrics-token-file", &options.metricsTokenFile, "/metrics names VMs only for this token",
            "FILE"},
           {"--controller-account", &options.settings.controllerAccount, "The controller's user name",
            "USER"},
           {"--drain", &flags->drain, "Go on serving after SIGTERM (default 5s)", "TIME"},
           {"--watch-period", &flags->watchPeriod, "Renew each watch this often (default 1m)", "TIME"},
           logLevelFlag(flags->logLevel),
           {"--tls-cert-file", &certificate.certificateFile, "Reloaded when it changes", "FILE", {}, tls},
           {"--tls-key-file", &certificate.keyFile, "Its key", "FILE", {}, tls},
           {"--certificate-secret",
            &certificate.secret,
            "Issue and renew one, kept in this Secret",
            "NAME",
            {},
            tls},
           {"-n,--namespace",
            &flags->connection.ns,
            "Of that Secret and of the controller (default: the pod's)",
            "NAME",
            {},
            tls},
           {"--certificate-host", &certificate.hosts, "A name or address to issue it for", "HOST", {}, tls},
           {"--certificate-lifetime", &flags->lifetime, "Of each one (default 2160h)", "TIME", {}, tls}},
      .run = [flags] { return serveWebhook(*flags); }};
  for (Flag& flag : connectionFlags(flags->connection)) command.flags.push_back(std::move(flag));
  return command;
}

}  // namespace vmfit::cli
