#include <iterator>
#include <thread>
#include <type_traits>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "io/launcher/call.h"
#include "unit/app/agent/fixture.h"

namespace vmfit::agent {
namespace {

using namespace std::literals;
using testing::HasSubstr;

std::string capturedText(const std::string& name) {
  std::ifstream file(VMFIT_TEST_DATA "/captures/launcher/" + name);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string captured(const std::string& name) {
  std::string hex = capturedText(name + ".hex");
  std::erase(hex, '\n');
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  return bytes;
}

std::string capturedJson(const std::string& name) {
  return launcher::readLauncherReply(captured(name)).value().json;
}

std::string withReplaced(std::string text, std::string_view old, std::string_view replacement) {
  return text.replace(text.find(old), old.size(), replacement);
}

static_assert(!std::is_default_constructible_v<launcher::LauncherRequest>);
static_assert(!std::is_constructible_v<launcher::LauncherRequest, std::string_view, std::string_view>);
static_assert(!std::is_default_constructible_v<resize::SetMemory> &&
              !std::is_default_constructible_v<resize::SetCpus>);

TEST(LauncherRequests, AreThoseThatTheRealLauncherTook) {
  EXPECT_EQ(launcher::LauncherRequest("tenant", "demo", resize::SetCpus({.sockets = 2})).body(),
            captured("cpus.request"));
  EXPECT_EQ(launcher::LauncherRequest::domain().body(), captured("empty.request"));

  const std::string body =
      launcher::LauncherRequest("tenant", "demo", resize::SetMemory(1_Gi, 2_Gi, 4_Gi)).body();
  std::string json = captured("memory.request").substr(11);
  for (const Bytes size : {1_Gi, 2_Gi, 4_Gi})
    json = withReplaced(json, human(size), std::to_string(size.count()));
  EXPECT_EQ(body, std::string("\0\0\0\0\xb4\n\xb1\x01\n\xae\x01", 11) + json);
}

TEST(LauncherReplies, SayWhetherAChangeWasAccepted) {
  EXPECT_EQ(launcher::readLauncherReply(captured("memory.response"))->refusal, std::nullopt);
  EXPECT_EQ(launcher::readLauncherReply(captured("cpus.response"))->refusal, std::nullopt);
  EXPECT_THAT(launcher::readLauncherReply(captured("memory-misaligned.response"))->refusal.value(),
              HasSubstr("multiple of block size"));
  EXPECT_THAT(launcher::readLauncherReply(captured("cpus-above-max.response"))->refusal.value(),
              HasSubstr("vcpus"));
  EXPECT_EQ(launcher::readLauncherReply(captured("empty.request"))->refusal, "it gave no reason");
  EXPECT_EQ(launcher::readLauncherReply(std::string("\0\0\0\0\2\x12\0", 7))->refusal, "it gave no reason");
}

TEST(LauncherReplies, DescribeTheDomainBeforeAndAfterItGrew) {
  EXPECT_FALSE(launcher::readDomain(capturedJson("get-domain-none.response"))->active);

  const resize::Domain before = launcher::readDomain(capturedJson("get-domain-before.response")).value();
  EXPECT_TRUE(before.active);
  EXPECT_EQ(before.instanceUid, "11111111-2222-3333-4444-555555555555");
  EXPECT_EQ(std::tie(before.boot, before.requested, before.current, before.maxGuest),
            std::tuple(1_Gi, 1_Gi, 1_Gi, 4_Gi));
  EXPECT_EQ(std::tie(before.vcpus, before.maxVcpus), std::tuple(1, 4));

  const resize::Domain after = launcher::readDomain(capturedJson("get-domain-after.response")).value();
  EXPECT_EQ(std::tie(after.boot, after.requested, after.current, after.maxGuest),
            std::tuple(1_Gi, 2_Gi, 2_Gi, 4_Gi));
  EXPECT_EQ(std::tie(after.vcpus, after.maxVcpus), std::tuple(2, 4));
}

TEST(LauncherReplies, AHardResetDoesNotCountPluggedMemoryTwice) {
  EXPECT_EQ(launcher::readDomain(capturedText("domain-after-reset.json"))->current, 3_Gi);
}

TEST(LauncherReplies, ADomainThatMakesNoSenseIsAnError) {
  const std::string json = capturedJson("get-domain-after.response");
  const auto errorWith = [&](std::string_view old, std::string_view replacement) {
    const Result<resize::Domain> domain = launcher::readDomain(withReplaced(json, old, replacement));
    return domain ? "" : domain.error().message;
  };
  EXPECT_THAT(errorWith(R"("KiB")", R"("MiB")"), HasSubstr("Spec.Memory: not a size in KiB"));
  EXPECT_THAT(errorWith("4194304", "9223372036854775807"), HasSubstr("Spec.Memory.Value"));
  EXPECT_THAT(errorWith("3145728", "4194304"), HasSubstr("nothing to boot with"));
  EXPECT_THAT(errorWith(R"("Requested")", R"("Other")"), HasSubstr("Requested"));
  EXPECT_FALSE(launcher::readDomain("null"));
  EXPECT_FALSE(launcher::readDomain(std::string(launcher::kLongestLauncherReply, '[')));
}

TEST(LauncherReplies, TheGuestsUseIsUnknownUnlessItTells) {
  const std::string told =
      R"({"Memory":{"AvailableSet":true,"Available":2097152,"UsableSet":true,"Usable":1572864}})";
  EXPECT_EQ(launcher::readGuestStatistics(told).value().used, 512_Mi);
  EXPECT_FALSE(launcher::readGuestStatistics(withReplaced(told, "true", "false")));
  EXPECT_FALSE(launcher::readGuestStatistics(withReplaced(told, "1572864", "3000000")));
  for (const char* other : {"", "null", "[]", R"({"Memory":null})"})
    EXPECT_FALSE(launcher::readGuestStatistics(other));
}

TEST(LauncherReplies, TheGuestsUseIsCurrentOnlyIfQemuKeepsAsking) {
  const std::string json = capturedJson("get-domain-after.response");
  EXPECT_TRUE(launcher::readDomain(json)->asksForUse);
  for (const char* other : {"null", R"({"Period":0})", R"({"Period":61})"})
    EXPECT_FALSE(launcher::readDomain(withReplaced(json, R"({"Period":10})", other))->asksForUse) << other;
}

RC_GTEST_PROP(LauncherReplies, DamageGivesAnErrorOrADomainThatCanBePlannedFor, ()) {
  std::string body = captured("get-domain-after.response");
  RC_ASSERT(!launcher::readLauncherReply(body.substr(0, *rc::gen::inRange<std::size_t>(0, body.size()))));
  const std::size_t reach = *rc::gen::element<std::size_t>(16, 400, body.size());
  body[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, reach))] = *rc::gen::arbitrary<char>();
  const auto domain = launcher::readLauncherReply(body).and_then(
      [](const launcher::LauncherReply& reply) { return launcher::readDomain(reply.json); });
  RC_ASSERT(!domain || !domain->active || (Bytes() < domain->boot && domain->boot <= domain->current));
}

/// This process plays a launcher that listens and never answers. Its root folder is in `files`.
class SilentLauncher : public NodeTest {
 protected:
  SilentLauncher() {
    std::filesystem::create_directories(files.at("pod/run/kubevirt/sockets"));
    join(::getpid());
  }

  void join(pid_t pid) const {
    std::filesystem::create_directories(files.at(fmt::format("proc/{}", pid)));
    std::filesystem::create_symlink(files.at("pod"), files.at(fmt::format("proc/{}/root", pid)));
    place(kCompute, {pid});
  }

  void listenAt(const std::string& path) const {
    sockaddr_un address{.sun_family = AF_UNIX};
    files.at("s").string().copy(address.sun_path, sizeof address.sun_path - 1);
    ASSERT_EQ(::bind(listener.number(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    ASSERT_EQ(::listen(listener.number(), 4), 0);
    std::filesystem::create_directories(files.at(path).parent_path());
    std::filesystem::rename(files.at("s"), files.at(path));
  }

  std::string errorOfCall(std::chrono::milliseconds timeLimit = 200ms) const {
    const linux::Cgroup compute = cgroups().pod(vmPod.podUid)->container(vmPod.computeId).value();
    const linux::Directory proc = linux::Directory::open(files.at("proc")).value();
    return launcher::callLauncher(compute, proc, launcher::LauncherRequest::domain(), stop.get_token(),
                                  timeLimit)
        .error()
        .message;
  }

  const std::string socketPath = "pod/run/kubevirt/sockets/launcher-sock";
  Tree files;
  linux::Descriptor listener{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::stop_source stop;
};

TEST_F(SilentLauncher, IsGivenUpAfterTheTimeLimitOrAtShutdown) {
  listenAt(socketPath);
  std::filesystem::create_directories(files.at("pod/var"));
  std::filesystem::create_symlink("../run", files.at("pod/var/run"));
  EXPECT_THAT(errorOfCall(), HasSubstr("does not answer: Timeout"));
  stop.request_stop();
  EXPECT_THAT(errorOfCall(1h), HasSubstr("aborted"));
}

/// Answers a call with the status alone, as gRPC does when it fails before its message.
class FailingLauncher : public SilentLauncher {
 protected:
  std::string errorAfter(const std::string& status, const std::string& message) const {
    const auto text = [](const std::string& plain) { return static_cast<char>(plain.size()) + plain; };
    const std::string headers =
        "\x88\0"s + text("grpc-status") + text(status) + '\0' + text("grpc-message") + text(message);
    // An empty SETTINGS frame, then HEADERS that end stream 1.
    const std::string frames =
        "\0\0\0\4\0\0\0\0\0\0\0"s + static_cast<char>(headers.size()) + "\1\5\0\0\0\1"s + headers;
    const std::jthread server([&] {
      const linux::Descriptor call(::accept(listener.number(), nullptr, nullptr));
      std::string heard;
      std::array<char, 512> buffer{};
      bool answered = false;
      for (ssize_t size = 0; (size = ::read(call.number(), buffer.data(), buffer.size())) > 0;) {
        heard.append(buffer.data(), static_cast<std::size_t>(size));
        const bool hasMessage =
            heard.find("\0\0\0\1"s + launcher::LauncherRequest::domain().body()) != std::string::npos;
        if (hasMessage && !std::exchange(answered, true))
          ::send(call.number(), frames.data(), frames.size(), MSG_NOSIGNAL);
      }
    });
    return errorOfCall(30s);
  }
};

TEST_F(FailingLauncher, IsQuoted) {
  listenAt(socketPath);
  EXPECT_EQ(errorAfter("12", "unknown method"), "the launcher does not serve GetDomain");
  EXPECT_EQ(errorAfter("13", "out of memory"),
            "the launcher ended GetDomain with gRPC status 13: out of memory");
}

TEST_F(SilentLauncher, IsAskedNothingIfItIsOutsideTheContainer) {
  listenAt(socketPath);
  const Child member([] {});
  join(member.pid());
  EXPECT_THAT(errorOfCall(1h), HasSubstr("served from outside the container"));
}

TEST_F(SilentLauncher, IsNotReachedThroughALink) {
  listenAt("elsewhere/launcher-sock");
  std::filesystem::create_symlink(files.at("elsewhere/launcher-sock"), files.at(socketPath));
  EXPECT_THAT(errorOfCall(), HasSubstr("cannot be found"));

  std::filesystem::remove_all(files.at(socketPath).parent_path());
  std::filesystem::create_symlink(files.at("elsewhere"), files.at(socketPath).parent_path());
  EXPECT_THAT(errorOfCall(), HasSubstr("cannot be found"));
}

TEST_F(NodeTest, TheMemoryLimitIsKnownOnEitherVersion) {
  const auto limit = [&] { return cgroups().pod(vmPod.podUid)->memoryLimitOnAnyVersion(); };
  place(kPod, {});
  EXPECT_EQ(limit(), std::nullopt);
  cgroupFiles.write(kPod + "/memory.max", "max\n");
  EXPECT_EQ(limit(), linux::kUnlimited);

  std::filesystem::remove(cgroupFiles.at("cgroup.controllers"));
  cgroupFiles.write("memory/" + kPod + "/memory.limit_in_bytes", "2147483648\n");
  EXPECT_EQ(limit(), 2_Gi);
}

}  // namespace
}  // namespace vmfit::agent
