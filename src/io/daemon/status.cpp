#include "core/base/text.h"
#include "io/daemon/secret.h"
#include "io/daemon/server.h"
#include "io/kube/system.h"

namespace vmfit::daemon {
namespace {

Response serveMetrics(const Request& request, const Metrics& metrics, const MetricsToken& token) {
  const bool trusted =
      token.file.empty() || matchesSecret(request.token, trimmed(kube::readFile(token.file).value_or("")));
  if (!trusted && token.required)
    return {
        403,
        "these metrics take the token in the Secret vmfit-metrics, which reaches a pod within two minutes\n"};
  return {200, metrics.render(trusted ? Scraper::Trusted : Scraper::Anyone),
          "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace

Result<Server> serveStatus(std::string address, const Metrics& metrics, std::function<Result<void>()> ready,
                           std::function<std::string()> notes, MetricsToken token) {
  auto handler = [&metrics, ready = std::move(ready), notes = std::move(notes),
                  token = std::move(token)](const Request& request) -> Response {
    if (request.method != "GET" && request.method != "HEAD") return {405, "only GET is served here\n"};
    if (request.path == "/healthz") return {200, "ok\n"};
    if (request.path == "/metrics") return serveMetrics(request, metrics, token);
    if (request.path != "/readyz") return {404, "try /healthz, /readyz or /metrics\n"};
    const Result<void> readiness = ready();
    if (!readiness) return {503, readiness.error().message + "\n"};
    return {200, "ok\n" + (notes ? notes() : "")};
  };
  return Server::start({.address = std::move(address), .limits = {.bodyBytes = 0, .connections = 64}},
                       std::move(handler));
}

}  // namespace vmfit::daemon
