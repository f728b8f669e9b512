#include "app/webhook/secret_paths.h"

#include <utility>

#include "core/manifest/json.h"
#include "io/daemon/log.h"
#include "io/daemon/secret.h"

namespace vmfit::webhook {
namespace {

using namespace std::chrono_literals;
using manifest::Value;

constexpr kube::Duration kShortestInterval = 1s;
constexpr kube::Duration kUsualInterval = 10s;

std::string_view routeFor(const kube::Resource& configuration, const Value& webhook) {
  if (configuration.kind == kube::kMutatingWebhooks.kind) return "/mutate";
  return webhook.stringAt("name") == "scale.vmfit.io" ? "/scale" : "/validate";
}

/// The field of a `clientConfig` that ends in the path.
struct PathField {
  std::string_view pointer;
  std::string_view origin;  ///< What a URL has before its path.
  std::string_view path;
};

PathField pathFieldOf(const Value& client) {
  if (const Value* service = client.find("service")) return {"service/path", "", service->stringAt("path")};
  const std::string_view url = client.stringAt("url");
  const std::string_view origin = url.substr(0, url.find('/', std::string_view("https://").size()));
  return {"url", origin, url.substr(origin.size())};
}

struct Assignment {
  std::vector<SecretPaths::Entry> entries;  ///< Of every webhook, once `patch` is applied.
  std::string patch;                        ///< Empty if each has a path already.
};

/// The patch names the version that was read, so of two replicas that act at once, one gets a conflict.
Result<Assignment> assignPaths(const kube::Resource& resource, const Value& configuration) {
  Assignment assignment;
  manifest::JsonWriter json(assignment.patch);
  const auto set = [&](std::string_view pointer, std::string_view value) {
    json.beginObject().member("op", "add").member("path", pointer).member("value", value).endObject();
  };
  const Value* webhooks = configuration.find("webhooks");
  for (const Value& webhook : webhooks ? webhooks->children : std::span<const Value>()) {
    const Value* client = webhook.find("clientConfig");
    if (!client) return fail("the webhook {} has no clientConfig", webhook.stringAt("name"));
    const PathField field = pathFieldOf(*client);
    auto& [path, route] =
        assignment.entries.emplace_back(std::string(field.path), routeFor(resource, webhook));
    if (path.size() > 1) continue;

    const Result<std::string> secret = daemon::newSecret();
    if (!secret) return fail(secret.error());
    path = fmt::format("{}/{}", route, *secret);
    if (assignment.patch.empty()) {
      json.beginArray();
      set("/metadata/resourceVersion", kube::metadataOf(configuration, "resourceVersion"));
    }
    set(fmt::format("/webhooks/{}/clientConfig/{}", assignment.entries.size() - 1, field.pointer),
        std::string(field.origin) + path);
  }
  if (!assignment.patch.empty()) json.endArray();
  return assignment;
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
  const kube::Address address{resource, "", "vmfit"};
  const kube::Reply<manifest::Document> configuration = client_.get(address, stop);
  if (!configuration) return tl::unexpected(configuration.error());
  Result<Assignment> assignment = assignPaths(resource, configuration->root());
  if (!assignment) return tl::unexpected(kube::ApiError{assignment.error()});
  {
    // Before the patch, because the API server may call before its reply is here.
    const std::scoped_lock lock(mutex_);
    entries_[resource.kind] = std::move(assignment->entries);
  }
  if (assignment->patch.empty()) return {};
  return client_.patch(address, kube::PatchType::Json, assignment->patch, kube::DryRun::No, stop)
      .map([](const manifest::Document&) {});
}

}  // namespace vmfit::webhook
