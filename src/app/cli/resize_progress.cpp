#include "app/cli/resize_progress.h"

#include <thread>

#include "core/resize/hotplug.h"
#include "core/resize/pod_size.h"

namespace vmfit::cli {
namespace {

using namespace std::chrono_literals;
using ResizePhase = api::Resize::Phase;

constexpr std::string_view kStopped = "the VM has stopped; it starts with the new size";

struct ResizeState {
  api::Instance vmi;
  std::optional<api::Record> record;
};

kube::Reply<ResizeState> readResizeState(kube::Client& client, const api::Instance& known) {
  const auto vmi = client.get({kube::kVirtualMachineInstances, known.ns, known.name});
  if (!vmi) return tl::unexpected(vmi.error());
  auto instance = api::readWith(api::readInstance, vmi->root());
  if (!instance) return tl::unexpected(kube::ApiError{instance.error()});
  ResizeState state{std::move(*instance)};
  // Without the record, the VMI still tells how it ends.
  if (const auto record = client.get({kube::kInstanceRecords, known.ns, known.name})) {
    if (auto read = api::readWith(api::readRecord, record->root())) state.record = std::move(*read);
  }
  return state;
}

/// The attempt that answers this edit.
const api::Resize* attemptIn(const ResizeState& state, const AwaitedResize& awaited) {
  const auto& earlier = awaited.before.record;
  if (!state.record || (earlier && earlier->version == state.record->version)) return nullptr;
  // The VM may still ask for memory that was refused before, which is tried again beside the edit.
  const api::Resize& resize = state.record->resize;
  const bool covers =
      resize.asked.sockets == awaited.size.sockets &&
      (resize.asked.guest == awaited.size.guest || awaited.size.guest == awaited.before.vmi.guest());
  return resize.request == awaited.request && covers ? &resize : nullptr;
}

bool hasDelivered(const api::Resize& attempt, const ResizeState& state, const AwaitedResize& awaited) {
  if (attempt.phase == ResizePhase::Resized) return attempt.to == awaited.size;
  return attempt.isOver() && attempt.asked.guest != awaited.size.guest &&
         resize::presentSize(state.vmi, state.record->pod) == awaited.size;
}

/// By KubeVirt's account, which is the only one after a migration.
bool kubeVirtConfirms(const ResizeState& state, const AwaitedResize& awaited) {
  const api::Instance& vmi = state.vmi;
  const api::VmSize& size = awaited.size;
  const bool moves = size.guest != awaited.before.vmi.guest();
  return (moves || size.sockets != awaited.before.vmi.socketsPlugged) && !vmi.pending() && !vmi.migrating &&
         vmi.guest() == size.guest && vmi.socketsPlugged == size.sockets &&
         (!moves ||
          (vmi.guestCurrent >= size.guest && vmi.guestCurrent <= size.guest + resize::kMostKeptBack));
}

struct News {
  std::string text;
  bool done = false;
};

Result<News> newsIn(const ResizeState& state, const AwaitedResize& awaited) {
  const api::Instance& vmi = state.vmi;
  if (vmi.uid != awaited.before.vmi.uid || !vmi.running) return fail("{}", kStopped);
  if (vmi.migrating) return News{"The VM is migrating."};
  if (vmi.node != awaited.before.vmi.node && kubeVirtConfirms(state, awaited))
    return News{fmt::format("Resized by migration to {}.", vmi.node), true};
  const api::Resize* attempt = attemptIn(state, awaited);
  if (!attempt) return News();
  if (hasDelivered(*attempt, state, awaited))
    return News{resize::describeProgress(
                    {.phase = ResizePhase::Resized, .from = awaited.from, .asked = awaited.size}),
                true};
  if (attempt->phase == ResizePhase::Failed || attempt->phase == ResizePhase::NeedsRestart)
    return fail("{}", resize::describeProgress(*attempt));
  return News{resize::describeProgress(*attempt)};
}

}  // namespace

Result<std::optional<resize::Observed>> readRunning(kube::Client& client, const api::ObjectRef& vm) {
  auto state = readResizeState(client, {.ns = vm.ns, .name = vm.name});
  if (state ? !state->vmi.running : state.error().isNotFound()) return std::nullopt;
  if (!state) return fail(state.error());
  resize::Observed running{.vmi = std::move(state->vmi), .record = std::move(state->record)};
  if (running.record && running.record->instanceUid != running.vmi.uid) running.record.reset();
  if (const auto machine = client.get({kube::kVirtualMachines, vm.ns, vm.name})) {
    if (auto read = api::readWith(api::readMachine, machine->root())) running.machine = std::move(*read);
  }
  const auto listed =
      client.list({kube::kPods, vm.ns, "kubevirt.io=virt-launcher,kubevirt.io/created-by=" + running.vmi.uid},
                  [&](const manifest::Value& object) {
                    auto pod = api::readWith(api::readLauncher, object);
                    if (pod && !pod->ended && pod->instanceUid == running.vmi.uid)
                      running.pods.push_back(std::move(*pod));
                  });
  if (!listed) return fail(listed.error());
  return running;
}

Result<void> awaitResize(kube::Client& client, const AwaitedResize& awaited,
                         const std::function<void(std::string_view)>& tell) {
  const auto deadline = std::chrono::steady_clock::now() + awaited.timeLimit;
  std::string said;
  for (std::chrono::milliseconds pause = 20ms;; pause = std::min(pause * 5 / 4, 1000ms)) {
    const auto state = readResizeState(client, awaited.before.vmi);
    if (!state && state.error().isNotFound()) return fail("{}", kStopped);
    const Result<News> news = state ? newsIn(*state, awaited) : News();
    if (!news) return fail(news.error());
    if (!news->text.empty() && std::exchange(said, news->text) != news->text) tell(news->text);
    if (news->done) return {};
    if (std::chrono::steady_clock::now() > deadline) {
      return fail(
          "the guest does not have the new size after {} s{}. The edit stands, and `vmfit why` may tell more",
          awaited.timeLimit.count(), state ? "" : ": " + state.error().message);
    }
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace vmfit::cli
