#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/resize/hotplug.h"

// The gRPC messages of KubeVirt's virt-launcher, as whole HTTP/2 bodies. Nothing here does I/O.
namespace vmfit::launcher {

/// A domain is described in 7 KB, and 1 KB more for each of at most 256 disks.
inline constexpr std::size_t kLongestLauncherReply = std::size_t{512} << 10U;

/// A request that lacks a field kills the launcher and its VM, so these are the only ways to make one.
class LauncherRequest {
 public:
  LauncherRequest(std::string_view ns, std::string_view vm, const resize::SetMemory& memory);
  LauncherRequest(std::string_view ns, std::string_view vm, const resize::SetCpus& cpus);
  static LauncherRequest domain();
  static LauncherRequest statistics();

  std::string_view method() const { return method_; }
  const std::string& body() const { return body_; }

 private:
  LauncherRequest(std::string_view method, std::string_view message);

  std::string_view method_;
  std::string body_;
};

struct LauncherReply {
  std::optional<std::string> refusal;  ///< Short and printable.
  std::string json;                    ///< Of the domain or its statistics; empty while there is none.
};

// Replies come from a tenant's pod, and may hold anything.

/// How a call ended for gRPC itself. It says so in trailers, or in the headers of a reply that has no
/// message.
class GrpcStatus {
 public:
  void note(std::string_view headerLine);
  Result<void> check(std::string_view method) const;

 private:
  std::string code_ = "0";
  std::string message_;
};

Result<LauncherReply> readLauncherReply(std::string_view body);
Result<resize::Domain> readDomain(std::string_view json);
/// Nothing for a guest without a balloon driver.
std::optional<resize::GuestStatistics> readGuestStatistics(std::string_view json);

}  // namespace vmfit::launcher
