#include "app/cli/out_of_memory.h"

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <new>
#include <system_error>

#include <unistd.h>

#include "app/cli/command.h"

namespace vmfit::cli {
namespace {

/// Allocates nothing, and runs no destructor: other threads are still at work.
[[noreturn]] void exitWith(const char* message) {
  static std::mutex firstThread;
  firstThread.lock();
  if (isatty(STDERR_FILENO) != 0) std::fputs("\x1b[K", stderr);  // the progress line
  std::fputs(message, stderr);
  std::_Exit(Failed);
}

}  // namespace

void exitWhenOutOfMemory() {
  static const std::terminate_handler usual = std::set_terminate([] {
    try {
      if (std::current_exception()) throw;
    } catch (const std::bad_alloc&) {
      exitWith("vmfit: error: out of memory; any output is incomplete\n");
    } catch (const std::system_error& error) {
      if (error.code() == std::errc::resource_unavailable_try_again)
        exitWith(
            "vmfit: error: out of memory or processes: cannot start a thread; any output is incomplete\n");
      usual();
    } catch (...) {
      usual();
    }
    usual();
  });
}

}  // namespace vmfit::cli
