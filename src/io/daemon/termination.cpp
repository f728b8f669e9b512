#include "io/daemon/termination.h"

#include <csignal>

#include <pthread.h>

namespace vmfit::daemon {
namespace {

sigset_t endingSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

}  // namespace

Termination::Termination() {
  const sigset_t signals = endingSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

bool Termination::waitFor(std::chrono::milliseconds duration) {
  const sigset_t signals = endingSignals();
  const timespec timeout{.tv_sec = duration.count() / 1000, .tv_nsec = duration.count() % 1000 * 1'000'000};
  signalled_ = signalled_ || sigtimedwait(&signals, nullptr, &timeout) > 0;
  return signalled_;
}

}  // namespace vmfit::daemon
