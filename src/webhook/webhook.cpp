#include "webhook/webhook.h"

#include <atomic>
#include <thread>

#include <malloc.h>

#include "serve/log.h"
#include "serve/server.h"
#include "serve/termination.h"
#include "webhook/cache.h"
#include "webhook/handler.h"

namespace vmfit::webhook {
namespace {

constexpr auto kTrimInterval = std::chrono::seconds(2);
constexpr serve::MetricName kExpiry{"vmfit_certificate_expiry_timestamp_seconds",
                                    "When the certificate that is being served expires."};
constexpr serve::MetricName kConnections{"vmfit_http_connections", "Open connections to the webhook."};

/// By default glibc gives each of our mostly idle threads a heap, and keeps what a large list once needed.
void keepHeapSmall() {
  mallopt(M_ARENA_MAX, 1);               // NOLINT(concurrency-mt-unsafe): no thread has started
  mallopt(M_MMAP_THRESHOLD, 256 << 10);  // NOLINT(concurrency-mt-unsafe)
}

void report(serve::Scrape& scrape, const serve::Server& server, const serve::TlsIdentity& identity) {
  scrape.gauge(kConnections, {}, static_cast<double>(server.connections()));
  if (const std::optional<kube::Time> expiry = identity.expiry())
    scrape.gauge(kExpiry, {}, std::chrono::duration<double>(expiry->time_since_epoch()).count());
}

}  // namespace

Result<void> run(const Options& options, kube::Config config) {
  keepHeapSmall();
  serve::Termination termination;
  serve::TlsIdentity identity;
  if (options.certificate.secret.empty())
    if (Result<void> loaded = loadCertificateFiles(options.certificate, identity); !loaded) return loaded;

  kube::Client client(std::move(config));
  const Cache cache(client, options.watch);
  serve::Metrics metrics;
  Result<serve::Server> server =
      serve::Server::start({options.listen, &identity, &metrics}, Handler(cache, options.settings, metrics));
  if (!server) return fail(server.error());
  metrics.onScrape([&](serve::Scrape& scrape) {
    cache.report(scrape);
    report(scrape, *server, identity);
  });

  std::atomic<bool> draining = false;
  const Result<serve::Server> status =
      serve::serveStatus(options.statusListen, metrics, [&]() -> Result<void> {
        if (draining) return fail("shutting down");
        if (const auto view = cache.view(); !view) return fail("not ready, because {}", view.error().message);
        if (!identity.expiry()) return fail("not ready, because it has no certificate yet");
        return {};
      });
  if (!status) return fail(status.error());
  const std::jthread keeper(
      [&](const std::stop_token& stop) { keepCertificate(options.certificate, client, identity, stop); });
  serve::log(serve::Level::Info, "listening", {{"port", server->port()}, {"statusPort", status->port()}});

  while (!termination.waitFor(kTrimInterval)) malloc_trim(0);

  serve::log(serve::Level::Info, "draining", {{"milliseconds", options.drain.count()}});
  draining = true;
  server->drain();
  std::this_thread::sleep_for(options.drain);
  return {};
}

}  // namespace vmfit::webhook
