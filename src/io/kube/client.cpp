#include "io/kube/client.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "core/base/text.h"
#include "io/kube/decoding.h"
#include "io/kube/encoding.h"
#include "io/kube/list_reader.h"

namespace vmfit::kube {
namespace {

using manifest::Document;
using manifest::Value;

/// Some replies hold many objects, and so get more room than one document.
constexpr manifest::ParseOptions kReplyLimits{.mostValues = 4 * manifest::kMostValues,
                                              .mostTextBytes = kMostResponseBytes};
constexpr int kMostRetries = 10;
/// Where the server asks for a longer pause than this in total, the caller decides.
constexpr Duration kMostWaiting = std::chrono::seconds(30);
constexpr std::size_t kMostQuotedBytes = 200;
constexpr std::size_t kMostKeptWarnings = 32;
constexpr std::string_view kJson = "application/json";

tl::unexpected<ApiError> unreadableReply(std::string_view why) {
  ApiError error{{fmt::format("the server's reply cannot be read: {}", why)}};
  error.unreadable = true;
  return tl::unexpected(std::move(error));
}

Reply<std::string> collectionPath(const Resource& resource, std::string_view ns) {
  if (ns == "." || ns == "..") return failure(fmt::format("\"{}\" cannot be a namespace", ns));
  return fmt::format("/{}/{}{}/{}", resource.apiVersion == "v1" ? "api" : "apis", resource.apiVersion,
                     ns.empty() ? "" : "/namespaces/" + percentEncoded(ns), resource.plural);
}

Reply<std::string> objectPath(const Address& address) {
  // These would address the collection or its parent.
  if (address.name.empty() || address.name == "." || address.name == "..")
    return failure(fmt::format("\"{}\" cannot be the name of a {}", address.name, address.resource.kind));
  return collectionPath(address.resource, address.ns).map([&](const std::string& collection) {
    return fmt::format("{}/{}{}{}", collection, percentEncoded(address.name),
                       address.subresource.empty() ? "" : "/", address.subresource);
  });
}

Reply<std::string> withDryRun(Reply<std::string> path, DryRun dryRun) {
  if (path && dryRun == DryRun::Yes) *path += "?dryRun=All";
  return path;
}

void addIdentity(HttpRequest& request, const Impersonation& as) {
  auto& headers = request.headers;
  headers.emplace_back("User-Agent", "vmfit");
  headers.emplace_back("Accept", kJson);
  if (!as.user.empty()) headers.emplace_back("Impersonate-User", as.user);
  if (!as.uid.empty()) headers.emplace_back("Impersonate-Uid", as.uid);
  for (const std::string& group : as.groups) headers.emplace_back("Impersonate-Group", group);
  for (const auto& [key, value] : as.extra)
    headers.emplace_back("Impersonate-Extra-" + percentEncoded(key), value);
}

ApiError errorOf(const HttpResponse& response) {
  ApiError error;
  const auto status = manifest::parseJson(response.body);
  if (status && status->root().stringAt("kind") == "Status") error = readStatus(status->root());
  if (error.message.empty())
    error.message = fmt::format("the server answered {}: {}", response.status,
                                printable(trimmed(response.body).substr(0, kMostQuotedBytes)));
  if (response.status == 401) error.message = "the server did not accept the credentials: " + error.message;
  if (response.status / 100 == 3)
    error.message =
        fmt::format("the server answered {}, a redirect, which vmfit does not follow", response.status);
  error.code = response.status;
  error.retryAfter = response.retryAfter;
  return error;
}

/// The items of a built-in list come without their kind.
void visitWithKind(const Value& item, const Resource& resource, const ObjectVisitor& visit) {
  if (item.type != Value::Type::Map || item.find("kind")) {
    visit(item);
    return;
  }
  std::vector<Value> members(item.children.begin(), item.children.end());
  members.push_back({.type = Value::Type::String, .key = "kind", .text = resource.kind});
  if (!item.find("apiVersion"))
    members.push_back({.type = Value::Type::String, .key = "apiVersion", .text = resource.apiVersion});
  visit({.type = Value::Type::Map, .children = members});
}

}  // namespace

Reply<std::string> queryPath(const Query& query) {
  return collectionPath(query.resource, query.ns).map([&](std::string path) {
    path += '?';
    if (!query.labelSelector.empty()) path += "labelSelector=" + percentEncoded(query.labelSelector) + "&";
    if (!query.fieldSelector.empty()) path += "fieldSelector=" + percentEncoded(query.fieldSelector) + "&";
    return path;
  });
}

ApiError readStatus(const Value& status) {
  ApiError error{{printable(status.stringAt("message"))}};
  error.reason = printable(status.stringAt("reason"));
  if (const Value* code = status.find("code"))
    std::from_chars(code->text.begin(), code->text.end(), error.code);
  return error;
}

std::string_view metadataOf(const Value& object, std::string_view name) {
  const Value* metadata = object.find("metadata");
  return metadata ? metadata->stringAt(name) : std::string_view();
}

Key keyOf(const Value& object) {
  return {std::string(metadataOf(object, "namespace")), std::string(metadataOf(object, "name"))};
}

Client::Client(Config config) : config_(std::move(config)), credentials_(config_), http_(config_.cluster) {}

Reply<std::string> Client::send(HttpRequest request, const std::stop_token& stop) {
  addIdentity(request, config_.user.as);
  if (request.timeout == Duration::zero() && !request.stream) request.timeout = config_.requestTimeout;
  bool renewed = false;
  bool mayReadAgain = request.method == "GET" && !request.stream;
  Duration waited{};
  for (int retries = 0;; ++retries) {
    const auto credentials = credentials_.current(std::chrono::system_clock::now(), stop);
    if (!credentials) return failure(credentials.error().message);
    HttpOutcome response = http_.send(request, **credentials, stop);
    if (!response) {
      const auto& [cause, why] = response.error();
      if (cause == HttpFailure::Kind::Broken && std::exchange(mayReadAgain, false)) continue;
      if (cause == HttpFailure::Kind::TooLarge) return unreadableReply(why);
      ApiError error{{fmt::format("no answer from {}: {}", printable(config_.cluster.server), why)}};
      error.broken = cause == HttpFailure::Kind::Broken;
      return tl::unexpected(std::move(error));
    }
    keepWarnings(*response);
    if (response->status / 100 == 2) return std::move(response->body);

    if (response->status == 401 && !std::exchange(renewed, true)) {
      credentials_.refused(*credentials);
      continue;
    }
    // A watch must not wait here: its owner has to learn that the cache is falling behind.
    const bool busy = (response->status == 429 || response->status >= 500) && !request.watch;
    waited += response->retryAfter.value_or(Duration::zero());
    if (!busy || !response->retryAfter || retries >= kMostRetries || waited > kMostWaiting ||
        !sleepFor(*response->retryAfter, stop))
      return tl::unexpected(errorOf(*response));
  }
}

void Client::keepWarnings(const HttpResponse& response) {
  const std::scoped_lock lock(warningsMutex_);
  for (const std::string& warning : response.warnings)
    if (warnings_.size() < kMostKeptWarnings && std::ranges::count(warnings_, warning) == 0)
      warnings_.push_back(warning);
}

std::vector<std::string> Client::takeWarnings() {
  const std::scoped_lock lock(warningsMutex_);
  return std::exchange(warnings_, {});
}

Reply<Document> Client::call(std::string method, Reply<std::string> path, std::string_view contentType,
                             std::string_view body, const std::stop_token& stop) {
  if (!path) return tl::unexpected(path.error());
  HttpRequest request{.method = std::move(method), .path = std::move(*path), .body = body};
  if (!body.empty()) request.headers.emplace_back("Content-Type", contentType);
  const Reply<std::string> text = send(std::move(request), stop);
  if (!text) return tl::unexpected(text.error());
  auto document = decodeObjects(*text, kReplyLimits);
  if (!document) return unreadableReply(document.error().message);
  return std::move(*document);
}

Reply<Document> Client::get(const Address& address, const std::stop_token& stop) {
  return call("GET", objectPath(address), "", "", stop);
}

Reply<Document> Client::readPage(const std::string& path, const ObjectVisitor& visit, Duration silence,
                                 const std::stop_token& stop) {
  for (bool mayReadAgain = true;; mayReadAgain = false) {
    ListReader reader([&](const Value& item) {
      mayReadAgain = false;
      visit(item);
    });
    Result<void> read;
    const Reply<std::string> sent =
        send({.path = path,
              .silence = silence,
              .stream = [&](std::string_view piece) { return (read = reader.feed(piece)).has_value(); }},
             stop);
    if (!sent && sent.error().broken && mayReadAgain) continue;
    if (!sent) return tl::unexpected(sent.error());
    Result<Document> page = read.and_then([&] { return reader.finish(); });
    if (!page) return unreadableReply(page.error().message);
    return std::move(*page);
  }
}

Reply<std::string> Client::list(const Query& query, const ObjectVisitor& visit, const std::stop_token& stop,
                                const ListOptions& options) {
  Reply<std::string> path = queryPath(query);
  if (!path) return path;
  const ObjectVisitor visitItem = [&](const Value& item) { visitWithKind(item, query.resource, visit); };
  const std::string first = options.cached ? "&resourceVersion=0" : "";
  for (std::string token;;) {
    const std::string from = token.empty() ? first : "&continue=" + percentEncoded(token);
    const Reply<Document> page = readPage(fmt::format("{}limit={}{}", *path, options.pageSize, from),
                                          visitItem, config_.requestTimeout * options.timeouts, stop);
    if (!page) return tl::unexpected(page.error());
    const Value& root = page->root();
    if (!root.find("items"))
      return failure(fmt::format("the server's reply is not a list of {}", query.resource.plural));
    if (metadataOf(root, "continue").empty()) return std::string(metadataOf(root, "resourceVersion"));
    if (metadataOf(root, "continue") == token)
      return failure("the server sends the same page again and again");
    token = metadataOf(root, "continue");
  }
}

Reply<Document> Client::create(const Resource& resource, std::string_view ns, std::string_view json,
                               DryRun dryRun, const std::stop_token& stop) {
  return call("POST", withDryRun(collectionPath(resource, ns), dryRun), kJson, json, stop);
}

Reply<Document> Client::update(const Address& address, std::string_view json, const std::stop_token& stop) {
  return call("PUT", objectPath(address), kJson, json, stop);
}

Reply<Document> Client::patch(const Address& address, PatchType type, std::string_view json, DryRun dryRun,
                              const std::stop_token& stop) {
  constexpr std::array kContentTypes{"application/json-patch+json", "application/merge-patch+json",
                                     "application/strategic-merge-patch+json"};
  return call("PATCH", withDryRun(objectPath(address), dryRun),
              kContentTypes.at(static_cast<std::size_t>(type)), json, stop);
}

Reply<void> Client::remove(const Address& address, const std::stop_token& stop) {
  return call("DELETE", objectPath(address), "", "", stop).map([](const Document&) {});
}

}  // namespace vmfit::kube
