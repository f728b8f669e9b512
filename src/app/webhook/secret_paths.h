#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "io/kube/client.h"

namespace vmfit::webhook {

/// Tells the API server from other callers. It presents no credentials to a webhook, but it calls the path
/// that the webhook's configuration names, which tenants cannot read. So this follows the two configurations
/// named "vmfit" from a thread of its own, and gives each webhook that has no path one with a random part.
class SecretPaths {
 public:
  explicit SecretPaths(kube::Client& client);

  /// Whether both configurations have been read, or found to be absent.
  bool isLoaded() const { return loaded_; }
  /// Empty for a path that no configuration names. They are then read again within a second, in case
  /// another replica has just written it.
  std::string_view routeOf(std::string_view path);

 private:
  struct Entry {
    std::string path;
    std::string_view route;  ///< "/mutate", "/validate" or "/scale".
  };

  void run(const std::stop_token& stop);
  kube::Reply<void> follow(const kube::Resource& resource, const std::stop_token& stop);

  kube::Client& client_;
  std::mutex mutex_;
  std::map<std::string_view, std::vector<Entry>> entries_;  // by the configuration's kind
  std::atomic<bool> loaded_ = false;
  std::atomic<bool> sawUnknownPath_ = false;
  std::jthread thread_;  // last, so that it starts after the rest and ends before it
};

}  // namespace vmfit::webhook
