#include "io/linux/process.h"

#include <algorithm>
#include <cerrno>
#include <string>
#include <system_error>

#include <sys/resource.h>

namespace vmfit::linux {
namespace {

Bytes fromKernel(rlim_t limit) {
  return Bytes(static_cast<std::int64_t>(std::min<rlim_t>(limit, INT64_MAX)));
}

rlim_t toKernel(Bytes limit) {
  return limit == kUnlimited ? RLIM_INFINITY : static_cast<rlim_t>(limit.count());
}

LockLimit higherOf(LockLimit a, LockLimit b) { return {std::max(a.soft, b.soft), std::max(a.hard, b.hard)}; }

/// 0, or the errno. The kernel can only exchange a limit, so if that shows that another writer had just
/// put in a higher one, it is put back.
int setAtLeast(pid_t pid, LockLimit limit) {
  for (;;) {
    const rlimit next{toKernel(limit.soft), toKernel(limit.hard)};
    rlimit former{};
    if (::prlimit(pid, RLIMIT_MEMLOCK, &next, &former) != 0) return errno;
    const LockLimit highest = higherOf(limit, {fromKernel(former.rlim_cur), fromKernel(former.rlim_max)});
    if (highest == limit) return 0;
    limit = highest;
  }
}

}  // namespace

std::string describeLimit(Bytes limit) { return limit == kUnlimited ? "unlimited" : human(limit); }

Result<LockLimit> lockLimitOf(pid_t pid) {
  rlimit limit{};
  if (::prlimit(pid, RLIMIT_MEMLOCK, nullptr, &limit) != 0) {
    return fail("cannot read the lock limit of process {}: {}", pid, std::generic_category().message(errno));
  }
  return LockLimit{fromKernel(limit.rlim_cur), fromKernel(limit.rlim_max)};
}

std::optional<Process> Process::open(const Directory& proc, pid_t pid) {
  std::optional<Directory> files = proc.child(std::to_string(pid));
  if (!files) return std::nullopt;
  return Process(std::move(*files), pid);
}

bool Process::exists() const { return files_.file("comm").isOpen(); }

Process::Role Process::role() const {
  const std::string name = files_.value("comm");
  if (name == "virtqemud" || name == "libvirtd") return Role::Libvirt;
  // The kernel keeps 15 characters. The last three are Kata's other hypervisors.
  for (const char* start : {"qemu-kvm", "qemu-system", "cloud-hyperviso", "firecracker", "stratovirt"}) {
    if (name.starts_with(start)) return Role::Hypervisor;
  }
  return Role::Other;
}

std::optional<Bytes> Process::softLockLimit() const {
  const std::string text = files_.read("limits").value_or("");
  std::optional<std::string_view> row = lineAfter(text, "Max locked memory");
  return row ? limitIn(takeWord(*row), "unlimited") : std::nullopt;
}

Result<bool> Process::raiseLockLimit(Bytes wanted) const {
  const Result<LockLimit> now = lockLimitOf(pid_);
  // prlimit takes only a PID, so this check comes last: to be reused after it, the PID would have to be
  // freed and come round again between two system calls.
  if (!exists()) return false;
  if (!now) return fail(now.error());
  if (now->soft >= wanted) return false;

  const int error = setAtLeast(pid_, higherOf(*now, {wanted, wanted}));
  if (error == 0 || error == ESRCH) return error == 0;
  if (now->soft < now->hard && now->hard < wanted) setAtLeast(pid_, {now->hard, now->hard});
  return fail("cannot raise the lock limit of process {} from {} to {}: {}", pid_, now->hard,
              describeLimit(wanted), std::generic_category().message(error));
}

}  // namespace vmfit::linux
