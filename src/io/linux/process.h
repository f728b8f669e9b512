#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <sys/types.h>

#include "core/base/amount.h"
#include "core/base/result.h"
#include "io/linux/directory.h"
#include "io/linux/kernel_text.h"

namespace vmfit::linux {

/// "17Gi", or "unlimited".
std::string describeLimit(Bytes limit);

/// RLIMIT_MEMLOCK. The kernel enforces the soft limit; libvirt looks at the hard one.
struct LockLimit {
  Bytes soft;
  Bytes hard;

  bool operator==(const LockLimit&) const = default;
};

/// One system call. Good for a first look only: the PID may have passed to another process.
Result<LockLimit> lockLimitOf(pid_t pid);

/// A process, held by its directory in /proc. Like a pidfd, that never passes to another with the same PID.
class Process {
 public:
  /// By name, which a process chooses for itself: a hint about a launcher's progress, never a permission.
  enum class Role : std::uint8_t { Other, Libvirt, Hypervisor };

  static std::optional<Process> open(const Directory& proc, pid_t pid);

  pid_t pid() const { return pid_; }
  const Directory& files() const { return files_; }
  bool exists() const;
  Role role() const;
  /// From /proc, which takes no privilege.
  std::optional<Bytes> softLockLimit() const;

  /// Brings both limits up to `wanted`, and lowers neither. If the kernel refuses, the soft limit still goes
  /// as far as the hard one. False if there was nothing to do, or the process has gone.
  Result<bool> raiseLockLimit(Bytes wanted) const;

 private:
  Process(Directory files, pid_t pid) : files_(std::move(files)), pid_(pid) {}

  Directory files_;
  pid_t pid_;
};

}  // namespace vmfit::linux
