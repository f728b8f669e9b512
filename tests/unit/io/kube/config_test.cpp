#include "io/kube/config.h"

#include <filesystem>
#include <fstream>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "io/kube/credentials.h"
#include "io/kube/encoding.h"

namespace vmfit::kube {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

template <typename T>
std::string errorOf(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

class Kubeconfig : public testing::Test {
 protected:
  ~Kubeconfig() override { std::filesystem::remove_all(folder); }

  std::string write(const std::string& name, std::string_view text) const {
    const std::filesystem::path path = folder / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    return path;
  }

  /// One context, whose user has these fields.
  Result<Config> withUser(std::string_view user, ConnectionFlags flags = {}) const {
    flags.kubeconfig = write("config", fmt::format(R"(
current-context: c
contexts: [{{name: c, context: {{cluster: c, user: u}}}}]
clusters: [{{name: c, cluster: {{server: "https://api.test", tls-server-name: other.test, certificate-authority-data: Q0E=, extensions: [{{name: client.authentication.k8s.io/exec, extension: {{audience: lab}}}}]}}}}]
users: [{{name: u, user: {{{}}}}}]
)",
                                                   user));
    return loadConfig(flags, {});
  }

  Config withPlugin(std::string_view script, std::string_view more = "") const {
    write("bin/plugin", fmt::format("#!/bin/sh\ncd {}\necho run >>runs\n{}\n", folder.string(), script));
    return withUser(fmt::format("exec: {{apiVersion: client.authentication.k8s.io/v1, command: bin/plugin, "
                                "interactiveMode: Never, {}}}",
                                more))
        .value();
  }

  static std::string printing(std::string_view status) {
    return fmt::format(
        R"(echo '{{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{{{}}}}}')",
        status);
  }

  std::string read(const std::string& name) const { return readFile(folder / name).value(); }

  const std::filesystem::path folder = testing::TempDir() + fmt::format("vmfit-kubeconfig-{}", getpid());
  const Time noon = fromTimestamp("2026-01-01T12:00:00Z").value();
};

TEST_F(Kubeconfig, TheFirstFileToDefineANameWinsWithItsWholeEntry) {
  const std::string first = write("a/config", R"(
clusters: [{name: lab, cluster: {server: "https://first.test/", certificate-authority: ca.crt}}]
contexts: [{name: lab, context: {cluster: lab, user: ann, namespace: vms}}]
)");
  const std::string second = write("b/config", R"(
current-context: lab
clusters: [{name: lab, cluster: {server: "https://second.test", proxy-url: "http://proxy.test"}}]
users: [{name: ann, user: {tokenFile: token, as: bob, as-groups: [ops]}}]
)");
  const Config config =
      loadConfig({}, {{"KUBECONFIG", fmt::format("{}:/missing::{}", first, second)}}).value();

  EXPECT_EQ(config.cluster.server, "https://first.test");
  EXPECT_EQ(config.cluster.proxyUrl, "");
  EXPECT_EQ(config.cluster.authority.file, folder / "a/ca.crt");
  EXPECT_EQ(config.user.token.file, folder / "b/token");
  EXPECT_EQ(config.user.as.groups, std::vector<std::string>{"ops"});
  EXPECT_EQ(config.ns, "vms");
}

TEST_F(Kubeconfig, TheHomeFolderIsTheDefault) {
  write(".kube/config", "clusters: [{name: c, cluster: {server: home.test:6443}}]");
  EXPECT_EQ(loadConfig({.cluster = "c"}, {{"HOME", folder}}).value().cluster.server,
            "https://home.test:6443");
}

TEST_F(Kubeconfig, FlagsOverrideTheFile) {
  const Config config = withUser("tokenFile: token", {.ns = "vms",
                                                      .server = "https://flag.test",
                                                      .insecureSkipTlsVerify = true,
                                                      .token = "flag",
                                                      .requestTimeout = "1m30s"})
                            .value();
  EXPECT_EQ(config.ns, "vms");
  EXPECT_EQ(config.cluster.server, "https://flag.test");
  EXPECT_EQ(config.cluster.tlsServerName, "");
  EXPECT_TRUE(config.cluster.authority.empty());
  EXPECT_EQ(config.user.token.read(), "flag");
  EXPECT_EQ(config.requestTimeout, 90s);
}

TEST_F(Kubeconfig, ErrorsNameTheirCause) {
  EXPECT_THAT(errorOf(loadConfig({.kubeconfig = "/missing"}, {})),
              HasSubstr("cannot read /missing: No such file"));
  EXPECT_THAT(errorOf(loadConfig({.kubeconfig = "/dev/zero"}, {})), HasSubstr("larger than 16 MiB"));
  EXPECT_EQ(errorOf(loadConfig({.kubeconfig = "/dev/null"}, {{"KUBECONFIG", "unread"}})),
            "no cluster is configured: /dev/null has no current context");
  EXPECT_THAT(errorOf(withUser("", {.context = "staging"})), HasSubstr("no context \"staging\""));
  EXPECT_THAT(errorOf(withUser("", {.user = "ann"})), HasSubstr("no user \"ann\""));
  EXPECT_THAT(errorOf(withUser("", {.server = "file:///etc"})), HasSubstr("not an http or https URL"));
  EXPECT_THAT(errorOf(withUser("", {.requestTimeout = "soon"})), HasSubstr("--request-timeout"));
  EXPECT_THAT(errorOf(withUser("client-key-data: Q0E=")), HasSubstr("must be given together"));
  EXPECT_THAT(errorOf(withUser("as-groups: [ops]")), HasSubstr("needs a user"));
  EXPECT_THAT(errorOf(withUser("auth-provider: {name: oidc}")), HasSubstr("use an exec credential plugin"));
  EXPECT_THAT(errorOf(withUser("username: ann, password: x")), HasSubstr("password are not supported"));
  EXPECT_TRUE(withUser("username: ann, password: x, token: t"));

  const std::string garbled = errorOf(withUser("client-key-data: hunter2"));
  EXPECT_THAT(garbled, HasSubstr("config:5: users[0].user.client-key-data: not valid base64"));
  EXPECT_THAT(garbled, Not(HasSubstr("hunter2")));
}

TEST_F(Kubeconfig, InAPodTheServiceAccountsTokenRotates) {
  write("ca.crt", "CA");
  write("namespace", "vmfit-system\n");
  write("token", "first\n");
  const Environment pod{{"KUBERNETES_SERVICE_HOST", "fd00::1"}, {"KUBERNETES_SERVICE_PORT", "443"}};
  const Config config = loadConfig({}, pod, folder.string()).value();
  EXPECT_EQ(config.cluster.server, "https://[fd00::1]:443");
  EXPECT_EQ(config.ns, "vmfit-system");
  Environment told = pod;
  told["POD_NAMESPACE"] = "other";
  EXPECT_EQ(loadConfig({}, told, folder.string()).value().ns, "other");

  CredentialSource source(config);
  EXPECT_EQ(source.current(noon).value()->token, "first");
  write("token", "second");
  EXPECT_EQ(source.current(noon + 59s).value()->token, "first");
  EXPECT_EQ(source.current(noon + 60s).value()->token, "second");

  write("token", "third");
  source.refused(source.current(noon + 61s).value());
  EXPECT_EQ(source.current(noon + 61s).value()->token, "third");

  std::filesystem::remove(folder / "token");
  EXPECT_EQ(source.current(noon + 1h).value()->token, "third");
}

TEST_F(Kubeconfig, ATokenStandsInForItsFile) {
  const Material token = withUser("token: given, tokenFile: token").value().user.token;
  EXPECT_EQ(token.read(), "given");
  write("token", "rotated");
  EXPECT_EQ(token.read(), "rotated");
}

TEST_F(Kubeconfig, NoCredentialsGoToAPlainServer) {
  CredentialSource source(withUser("token: secret", {.server = "http://api.test"}).value());
  EXPECT_EQ(source.current(noon).value()->token, "");
}

TEST_F(Kubeconfig, APluginRunsAgainOnlyOnExpiryOrRefusal) {
  CredentialSource source(
      withPlugin(printing(R"("token":"t","expirationTimestamp":"2026-01-01T14:00:00+01:00")")));
  const auto first = source.current(noon).value();
  EXPECT_EQ(first->token, "t");
  EXPECT_EQ(first->authority, "CA");
  EXPECT_EQ(source.current(noon + 59min).value(), first);

  source.refused(first);
  const auto second = source.current(noon).value();
  source.refused(first);  // by a thread that was slower
  EXPECT_EQ(source.current(noon).value(), second);
  EXPECT_NE(source.current(noon + 1h).value(), second);
  EXPECT_EQ(read("runs"), "run\nrun\nrun\n");
}

TEST_F(Kubeconfig, APluginGetsItsArgumentsItsVariablesAndTheCluster) {
  CredentialSource source(
      withPlugin(R"(echo "$1|$REGION|$KUBERNETES_EXEC_INFO" >seen; )" + printing(R"("token":"t")"),
                 "args: ['a b'], env: [{name: REGION, value: north}], provideClusterInfo: true"));
  ASSERT_TRUE(source.current(noon));
  EXPECT_EQ(read("seen"),
            R"(a b|north|{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","spec":)"
            R"({"interactive":false,"cluster":{"server":"https://api.test","tls-server-name":"other.test",)"
            R"("certificate-authority-data":"Q0E=","config":{"audience":"lab"}}}})"
            "\n");
}

TEST_F(Kubeconfig, APluginThatFailsIsNamed) {
  const auto outcome = [&](std::string_view script, std::string_view more = "") {
    return errorOf(CredentialSource(withPlugin(script, more)).current(noon));
  };
  EXPECT_THAT(outcome("exit 3"), HasSubstr("bin/plugin\" failed with exit status 3"));
  EXPECT_THAT(outcome("echo hello"), HasSubstr("printed no valid ExecCredential"));
  EXPECT_THAT(outcome(printing(R"("clientKeyData":"k")")), HasSubstr("a certificate with its key"));
  EXPECT_THAT(outcome("exec yes"), HasSubstr("printed more than 1 MiB"));
  EXPECT_THAT(outcome("", "command: vmfit-no-such-plugin, installHint: Get it from IT"),
              HasSubstr("No such file or directory. Get it from IT"));
}

TEST(Command, ThatHangsIsEnded) {
  EXPECT_EQ(errorOf(outputOf({.arguments = {"/bin/sleep", "100"}, .timeout = 10ms}, {})),
            "did not finish in time");
}

TEST(Duration, FollowsGo) {
  EXPECT_EQ(parseDuration("0"), 0ms);
  EXPECT_EQ(parseDuration("7"), 7s);
  EXPECT_EQ(parseDuration("1h2m3.5s250ms"), 1h + 2min + 3750ms);
  for (const char* bad : {"", "s", "-1s", "1d", "1s2", "nans", "infh", "9999999999999h"})
    EXPECT_FALSE(parseDuration(bad)) << bad;
}

RC_GTEST_PROP(Base64, RoundTrips, (const std::string& bytes)) {
  RC_ASSERT(fromBase64(toBase64(bytes)).value() == bytes);
}

TEST(Base64, SkipsLineBreaksAndRefusesTheRest) {
  EXPECT_EQ(fromBase64("aGVs\r\nbG8=\n"), "hello");
  for (const char* bad : {"aGVsbG8", "a===", "aG=s", "aG==aGVs", "aGV*"})
    EXPECT_FALSE(fromBase64(bad)) << bad;
}

TEST(Timestamp, IsRfc3339) {
  const Time time = fromTimestamp("2026-03-01T00:30:00.999-01:30").value();
  EXPECT_EQ(toTimestamp(time), "2026-03-01T02:00:00Z");
  EXPECT_EQ(toMicroTimestamp(time + 1500ns), "2026-03-01T02:00:00.000001Z");
  EXPECT_GT(fromTimestamp("9999-12-31T23:59:59Z").value(), time);
  for (const char* bad : {"", "2026-03-01", "2026-03-01T00:30:00", "2026-03-01T00:30:00Z!"})
    EXPECT_FALSE(fromTimestamp(bad)) << bad;
}

}  // namespace
}  // namespace vmfit::kube
