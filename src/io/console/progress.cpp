#include "io/console/progress.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>

#include <fmt/core.h>
#include <unistd.h>

namespace vmfit::console {
namespace {

class ProgressLine {
 public:
  static ProgressLine& instance() {
    static ProgressLine line;
    return line;
  }

  void show(std::string_view doing, std::size_t done, std::size_t total) {
    if (!enabled_) return;
    const std::lock_guard lock(mutex_);
    if (midLine_ || Clock::now() < due_) return;
    due_ = Clock::now() + kInterval;
    shown_ = true;
    const std::string count = total == 0 ? fmt::format("{} objects", done)
                                         : fmt::format("{} of {} ({}%)", done, total, done * 100 / total);
    // The cursor goes back to the margin, so that a pipe's reader writes over the line and not after it.
    std::fputs(fmt::format("\x1b[K{}: {}\r", doing, count).c_str(), stderr);
  }

  void clear(int descriptor, std::string_view text) {
    if (!enabled_) return;
    const bool sharesTerminal = descriptor == STDERR_FILENO || outputIsTerminal_;
    if (!sharesTerminal) return;
    const std::lock_guard lock(mutex_);
    if (std::exchange(shown_, false)) std::fputs("\x1b[K", stderr);
    due_ = Clock::now() + kPatience;
    if (!text.empty()) midLine_ = !text.ends_with('\n');
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kPatience{500};
  static constexpr std::chrono::milliseconds kInterval{100};

  static bool canDraw() {
    const char* term = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe): nothing here sets any
    if (isatty(STDERR_FILENO) == 0 || (term && std::string_view(term) == "dumb")) return false;
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground <= 0 || foreground == getpgrp();
  }

  const bool enabled_ = canDraw();
  const bool outputIsTerminal_ = isatty(STDOUT_FILENO) != 0;
  std::mutex mutex_;
  Clock::time_point due_ = Clock::now() + kPatience;
  bool shown_ = false;
  bool midLine_ = false;
};

}  // namespace

void showProgress(std::string_view doing, std::size_t done, std::size_t total) {
  ProgressLine::instance().show(doing, done, total);
}

void clearProgress(int descriptor, std::string_view text) {
  ProgressLine::instance().clear(descriptor, text);
}

}  // namespace vmfit::console
