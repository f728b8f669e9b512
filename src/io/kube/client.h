#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "core/manifest/document.h"
#include "io/kube/config.h"
#include "io/kube/credentials.h"
#include "io/kube/http.h"
#include "io/kube/resource.h"

namespace vmfit::kube {

/// Why a call failed. `message` is printable, and `fail(error)` passes it on as a plain Error.
struct ApiError : Error {
  int code = 0;        ///< The HTTP status; 0 where no usable answer came.
  std::string reason;  ///< The Status object's, such as "AlreadyExists".
  std::optional<Duration> retryAfter;
  bool unreadable = false;  ///< An answer came, but was too large or no JSON.
  bool broken = false;      ///< The connection was made, and ended before the answer did.

  bool isForbidden() const { return code == 403; }
  /// The object, or its whole kind: a CRD that is not installed.
  bool isNotFound() const { return code == 404; }
  bool isConflict() const { return code == 409; }
  /// The resource version has left the server's history.
  bool isExpired() const { return code == 410; }
  bool isThrottled() const { return code == 429; }
  /// The server is out of reach or in trouble, so the same call may succeed later.
  bool isTransient() const { return (code == 0 && !unreadable) || isThrottled() || code >= 500; }
};

template <typename T>
using Reply = tl::expected<T, ApiError>;

/// One that is no answer of the server's.
inline tl::unexpected<ApiError> failure(std::string message) {
  return tl::unexpected(ApiError{{std::move(message)}});
}

enum class PatchType : std::uint8_t { Json, Merge, StrategicMerge };
enum class DryRun : std::uint8_t { No, Yes };

struct ListOptions {
  int pageSize = 500;
  /// A page may take any time, but the server may be silent only for so many request timeouts.
  int timeouts = 1;
  /// Lets the API server answer from its cache, which may be a little behind. It then sends no pages.
  bool cached = false;
};

/// Takes an object, which has its `kind` and `apiVersion` and is valid only during the call.
using ObjectVisitor = std::function<void(const manifest::Value&)>;

/// The Kubernetes REST API. Thread-safe; calls block, and return at once when `stop` is requested.
/// A call is repeated as the server asks with Retry-After, once after a 401 with renewed credentials, and,
/// if it only reads, once after a broken connection. libcurl also repeats a write whose kept connection
/// closes without a byte of an answer, so each write must name a version or be harmless twice.
class Client {
 public:
  explicit Client(Config config);

  const Config& config() const { return config_; }

  Reply<manifest::Document> get(const Address& address, const std::stop_token& stop = {});
  /// Visits each object as it arrives, and returns the resource version to watch from. After an error,
  /// `visit` may have seen a part of the list.
  Reply<std::string> list(const Query& query, const ObjectVisitor& visit, const std::stop_token& stop = {},
                          const ListOptions& options = {});

  Reply<manifest::Document> create(const Resource& resource, std::string_view ns, std::string_view json,
                                   DryRun dryRun = DryRun::No, const std::stop_token& stop = {});
  Reply<manifest::Document> update(const Address& address, std::string_view json,
                                   const std::stop_token& stop = {});
  Reply<manifest::Document> patch(const Address& address, PatchType type, std::string_view json,
                                  DryRun dryRun = DryRun::No, const std::stop_token& stop = {});
  Reply<void> remove(const Address& address, const std::stop_token& stop = {});

  /// The body of a successful reply to any request.
  Reply<std::string> send(HttpRequest request, const std::stop_token& stop = {});

  /// What the server and its webhooks have warned of since the last call of this: the first 32, each once.
  std::vector<std::string> takeWarnings();

 private:
  /// Returns the page without its items.
  Reply<manifest::Document> readPage(const std::string& path, const ObjectVisitor& visit, Duration silence,
                                     const std::stop_token& stop);
  void keepWarnings(const HttpResponse& response);
  Reply<manifest::Document> call(std::string method, Reply<std::string> path, std::string_view contentType,
                                 std::string_view body, const std::stop_token& stop);

  const Config config_;
  CredentialSource credentials_;
  Http http_;
  std::mutex warningsMutex_;
  std::vector<std::string> warnings_;
};

/// The path of a list or a watch, up to where more parameters can be appended.
Reply<std::string> queryPath(const Query& query);

/// The error that a Status object describes.
ApiError readStatus(const manifest::Value& status);

/// A string under `metadata`, or empty.
std::string_view metadataOf(const manifest::Value& object, std::string_view name);
Key keyOf(const manifest::Value& object);

}  // namespace vmfit::kube

namespace vmfit {

inline tl::unexpected<Error> fail(const kube::ApiError& error) { return fail(Error{error.message}); }

}  // namespace vmfit
