#include "io/linux/cgroup.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "app/agent/measure/guest_memory.h"
#include "core/base/text.h"
#include "io/linux/process.h"
#include "require.h"
#include "scratch.h"

namespace {

using vmfit::Bytes;
using vmfit::fuzz::require;
namespace agent = vmfit::agent;
namespace linux = vmfit::linux;

constexpr pid_t kPid = 7;

void readCgroup(const linux::Cgroup& cgroup) {
  const auto pids = cgroup.allProcesses();
  require(std::ranges::all_of(pids, [](pid_t pid) { return pid > 0; }), "no PID stands for the agent itself");
  require(cgroup.unreclaimable().value_or(Bytes()) >= Bytes(), "use is not negative");
  require(cgroup.memoryLimitOnAnyVersion().value_or(Bytes()) >= Bytes(), "a limit is not negative");
  require(cgroup.oomKills().value_or(0) >= 0, "a count is not negative");
  require(cgroup.pressure().value_or(linux::Pressure()).some >= 0, "a stall is not negative");
}

void readProcess(const linux::Process& process) {
  using vmfit::operator""_Gi;
  require(process.softLockLimit().value_or(Bytes()) >= Bytes(), "a lock limit is not negative");
  require(agent::lockedMemoryOf(process).value_or(Bytes()) >= Bytes(), "locked memory is not negative");
  if (const auto guest = agent::guestMemoryOf(process, {1_Gi}))
    require(guest->resident >= guest->shared && guest->shared >= Bytes(), "the parts lie within the whole");
}

}  // namespace

// The input is the files of a cgroup and of a process in it, with a form feed after each.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const vmfit::fuzz::Scratch folder;
  std::string_view rest(reinterpret_cast<const char*>(data), size);
  for (const char* name : {"memory.stat", "memory.max", "memory.events", "memory.pressure", "cgroup.procs",
                           "7/status", "7/limits", "7/maps"}) {
    folder.write(name, vmfit::takeUntil(rest, '\f'));
  }
  readCgroup(linux::Cgroup(linux::Directory::open(folder.path()).value()));
  readProcess(linux::Process::open(linux::Directory::open(folder.path()).value(), kPid).value());
  return 0;
}
