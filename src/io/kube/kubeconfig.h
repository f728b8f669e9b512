#pragma once

#include <map>
#include <string>

#include "io/kube/config.h"

namespace vmfit::kube {

/// The merged entries of any number of kubeconfig files.
struct Kubeconfig {
  struct Context {
    std::string cluster;
    std::string user;
    std::string ns;
  };

  std::string currentContext;
  std::map<std::string, Context> contexts;
  std::map<std::string, Cluster> clusters;
  std::map<std::string, User> users;

  /// The first file to define a name wins, with its whole entry.
  Result<void> merge(const std::string& path);
};

}  // namespace vmfit::kube
