#include "io/monitoring/prometheus.h"

#include "io/console/output.h"
#include "io/kube/encoding.h"
#include "io/parallel/at_once.h"

namespace vmfit::monitoring {
namespace {

constexpr std::string_view kAddressForms =
    "--prometheus takes an http or https URL, or NAMESPACE/SERVICE:PORT";
constexpr std::size_t kMostQueriesAtOnce = 4;
/// Prometheus's own default for a query.
constexpr kube::Duration kQueryTimeout = std::chrono::minutes(2);
constexpr manifest::ParseOptions kQueryReplyLimits{.mostValues = 4 * manifest::kMostValues,
                                                   .mostTextBytes = kube::kMostResponseBytes};

Result<std::string> proxyPathOfService(const PrometheusFlags& flags) {
  const std::string& address = flags.address;
  const auto slash = address.find('/');
  const auto colon = address.rfind(':');
  const bool wellFormed =
      slash > 0 && slash < colon && colon != std::string::npos && colon + 1 < address.size() &&
      address.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-:", slash + 1) == std::string::npos &&
      address.find('.') == std::string::npos;
  if (!wellFormed) return fail("{}", kAddressForms);
  if (!flags.tokenFile.empty() || !flags.authorityFile.empty())
    return fail("--prometheus-token-file and --prometheus-ca-file need a URL in --prometheus");
  return fmt::format("/api/v1/namespaces/{}/services/{}/proxy",
                     kube::percentEncoded(address.substr(0, slash)), address.substr(slash + 1));
}

Result<kube::Config> configOfUrl(const PrometheusFlags& flags) {
  std::string url = flags.address;
  const bool secure = url.starts_with("https://");
  if (!secure && !url.starts_with("http://")) return fail("{}", kAddressForms);
  if (url.find_first_of("@?#") != std::string::npos)
    return fail(
        "the URL of --prometheus can have no user, password or query; --prometheus-token-file takes a token");
  if (!secure && !flags.tokenFile.empty()) return fail("a token is sent only to an https URL");
  url.erase(url.find_last_not_of('/') + 1);
  return kube::Config{.cluster = {.server = url, .authority = {.file = flags.authorityFile}},
                      .user = {.token = {.file = flags.tokenFile}}};
}

}  // namespace

Result<Prometheus> Prometheus::open(const PrometheusFlags& flags, std::shared_ptr<kube::Client> cluster) {
  if (flags.isService())
    return proxyPathOfService(flags).map(
        [&](const std::string& path) { return Prometheus(std::move(cluster), path); });
  return configOfUrl(flags).map(
      [](const kube::Config& config) { return Prometheus(std::make_shared<kube::Client>(config), ""); });
}

Result<std::vector<top::Series>> Prometheus::askOne(const std::string& query,
                                                    const std::stop_token& stop) const {
  const auto text = client_->send(
      {.path = prefix_ + "/api/v1/query?query=" + kube::percentEncoded(query), .timeout = kQueryTimeout},
      stop);
  if (!text) return fail("cannot query Prometheus: {}", text.error().message);
  const auto reply = manifest::parseJson(*text, kQueryReplyLimits);
  // A store of several parts answers without those that are down, and says so here.
  if (const manifest::Value* warnings = reply ? reply->root().find("warnings") : nullptr) {
    for (const manifest::Value& warning : warnings->children)
      console::printWarning(fmt::format("Prometheus: {}", warning.text), {});
  }
  auto series = reply ? top::readQueryReply(reply->root()) : fail(reply.error());
  if (!series) return fail("Prometheus's reply cannot be read: {}", series.error().message);
  return series;
}

Result<std::vector<std::vector<top::Series>>> Prometheus::ask(const std::vector<std::string>& queries) const {
  std::vector<std::vector<top::Series>> answers(queries.size());
  std::optional<Error> firstError;
  std::stop_source failed;
  parallel::requestAtOnce("Asking Prometheus", queries.size(), kMostQueriesAtOnce, [&](std::size_t i) {
    auto answer = askOne(queries[i], failed.get_token());
    if (answer) answers[i] = std::move(*answer);
    if (!answer && failed.request_stop()) firstError = answer.error();
  });
  if (firstError) return fail(*firstError);
  return answers;
}

}  // namespace vmfit::monitoring
