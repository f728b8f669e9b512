#include "app/webhook/secret_paths.h"

#include <utility>

#include "app/webhook/configurations.h"
#include "io/daemon/log.h"
#include "io/daemon/secret.h"

namespace vmfit::webhook {
namespace {

using namespace std::chrono_literals;

constexpr kube::Duration kShortestInterval = 1s;
constexpr kube::Duration kUsualInterval = 10s;

std::string_view routeFor(const kube::Resource& configuration, std::string_view webhook) {
  if (configuration.kind == kube::kMutatingWebhooks.kind) return "/mutate";
  return webhook == "scale.vmfit.io" ? "/scale" : "/validate";
}

}  // namespace

SecretPaths::SecretPaths(kube::Client& client)
    : client_(client), thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::string_view SecretPaths::routeOf(std::string_view path) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [kind, entries] : entries_) {
    for (const Entry& each : entries)
      if (daemon::matchesSecret(path, each.path)) return each.route;
  }
  sawUnknownPath_ = true;
  return {};
}

void SecretPaths::run(const std::stop_token& stop) {
  std::string problem;
  while (!stop.stop_requested()) {
    const kube::Reply<void> first = follow(kube::kMutatingWebhooks, stop);
    const kube::Reply<void> second = follow(kube::kValidatingWebhooks, stop);
    if ((first || first.error().isNotFound()) && (second || second.error().isNotFound())) loaded_ = true;

    const kube::Reply<void>& both = first ? second : first;
    const std::string earlier = std::exchange(problem, both ? "" : both.error().message);
    if (!both && !both.error().isConflict() && problem != earlier && !stop.stop_requested())
      daemon::log(daemon::Level::Warning, "cannot keep the webhooks' paths up to date", {{"error", problem}});
    for (kube::Duration waited{}; waited < kUsualInterval; waited += kShortestInterval) {
      if (!kube::sleepFor(kShortestInterval, stop) || !both || sawUnknownPath_.exchange(false)) break;
    }
  }
}

kube::Reply<void> SecretPaths::follow(const kube::Resource& resource, const std::stop_token& stop) {
  const auto before = getConfiguration(client_, resource, stop);
  if (!before) return tl::unexpected(before.error());
  api::WebhookConfiguration after = *before;
  std::vector<Entry> entries;
  for (auto& webhook : after.webhooks) {
    const std::string_view route = routeFor(resource, webhook.name);
    if (webhook.path.size() <= 1) {
      const Result<std::string> secret = daemon::newSecret();
      if (!secret) return kube::failure(secret.error().message);
      webhook.path = fmt::format("{}/{}", route, *secret);
    }
    entries.push_back({webhook.path, route});
  }
  {
    // Before the patch, because the API server may call before its reply is here.
    const std::scoped_lock lock(mutex_);
    entries_[resource.kind] = std::move(entries);
  }
  return updateConfiguration(client_, resource, *before, after, stop);
}

}  // namespace vmfit::webhook
