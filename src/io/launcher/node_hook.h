#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "core/base/result.h"
#include "io/linux/directory.h"

namespace vmfit::launcher {

/// The socket of a KubeVirt Plugin's node hook, which virt-handler calls with gRPC.
class NodeHook {
 public:
  /// Replaces a socket that an earlier process has left. Only its owner can connect.
  static Result<NodeHook> listen(const std::string& path);

  /// Answers each call once `onCall` has returned. What the call says is not read.
  void serve(const std::function<void()>& onCall, const std::stop_token& stop) const;

 private:
  explicit NodeHook(linux::Descriptor listener) : listener_(std::move(listener)) {}

  linux::Descriptor listener_;
};

}  // namespace vmfit::launcher
