#pragma once

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "app/agent/pods/vm_pod.h"
#include "io/linux/cgroup.h"
#include "io/linux/process.h"

namespace vmfit {

inline void PrintTo(Bytes bytes, std::ostream* out) { *out << precise(bytes); }

}  // namespace vmfit

namespace vmfit::agent {

/// A temporary folder that stands in for /sys/fs/cgroup or /proc.
class Tree {
 public:
  Tree() : root_(testing::TempDir() + "vmfit-XXXXXX") { EXPECT_NE(::mkdtemp(root_.data()), nullptr); }
  Tree(const Tree&) = delete;
  ~Tree() { std::filesystem::remove_all(root_); }

  const std::string& root() const { return root_; }
  std::filesystem::path at(const std::string& path) const { return root_ + "/" + path; }
  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(at(path).parent_path());
    std::ofstream(at(path)) << text;
  }

 private:
  std::string root_;
};

/// A real process, which runs `prepare` and then waits, or runs `work` and exits with its result.
class Child {
 public:
  explicit Child(const std::function<void()>& prepare, const std::function<int()>& work = ::pause) {
    std::array<int, 2> prepared{};
    EXPECT_EQ(::pipe(prepared.data()), 0);
    pid_ = ::fork();
    if (pid_ == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      prepare();
      ::close(prepared[1]);
      ::_exit(work());
    }
    ::close(prepared[1]);
    char nothing = 0;
    EXPECT_EQ(::read(prepared[0], &nothing, 1), 0);
    ::close(prepared[0]);
  }
  Child(const Child&) = delete;
  ~Child() { end(); }

  pid_t pid() const { return pid_; }
  linux::LockLimit lockLimit() const { return linux::lockLimitOf(pid_).value(); }
  void setLockLimit(linux::LockLimit limit) const { setLockLimitOf(pid_, limit); }
  bool isRunning() { return running_ = running_ && ::waitpid(pid_, &status_, WNOHANG) == 0; }
  int exitCode() const { return WIFEXITED(status_) ? WEXITSTATUS(status_) : -1; }
  void end() {
    if (!std::exchange(running_, false)) return;
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, &status_, 0);
  }

  static void setLockLimitOf(pid_t pid, linux::LockLimit limit) {
    const rlimit both{static_cast<rlim_t>(limit.soft.count()), static_cast<rlim_t>(limit.hard.count())};
    ASSERT_EQ(::prlimit(pid, RLIMIT_MEMLOCK, &both, nullptr), 0);
  }

 private:
  pid_t pid_ = 0;
  bool running_ = true;
  int status_ = 0;
};

inline const std::string kPod = "kubepods/burstable/pod1234-ab";
inline const std::string kCompute = kPod + "/c0";

inline VmPod launcherPod() {
  return {.ns = "tenant",
          .pod = "virt-launcher-db-x",
          .podUid = "1234-ab",
          .vm = "db",
          .computeId = "containerd://c0",
          .guest = {2_Gi, 2_Gi, 8_Gi},
          .request = 2324_Mi};
}

/// A node with cgroup v2 and the cgroupfs driver.
class NodeTest : public testing::Test {
 protected:
  NodeTest() { cgroupFiles.write("cgroup.controllers", "memory\n"); }

  linux::CgroupTree cgroups() const { return linux::CgroupTree::open(cgroupFiles.root(), "/").value(); }
  void place(const std::string& cgroup, std::initializer_list<pid_t> pids) const {
    std::string lines;
    for (const pid_t pid : pids) lines += std::to_string(pid) + "\n";
    cgroupFiles.write(cgroup + "/cgroup.procs", lines);
  }

  Tree cgroupFiles;
  linux::Directory realProc = linux::Directory::open("/proc").value();
  VmPod vmPod = launcherPod();
};

}  // namespace vmfit::agent
