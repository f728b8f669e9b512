#include <gtest/gtest.h>

#include "app/controller/objects.h"
#include "unit/support/scripted_server.h"

namespace vmfit::controller {
namespace {

std::string instanceReply(std::string_view guest) {
  return test::reply(200, fmt::format(R"({{"metadata":{{"namespace":"n","name":"vm","resourceVersion":"2",
      "ownerReferences":[{{"kind":"VirtualMachine","uid":"m","controller":true}}]}},
      "spec":{{"domain":{{"memory":{{"guest":"{}"}}}}}}}})",
                                      guest));
}

/// The guest that the VM is seen to ask for, where the VMI has changed and the watch of VMs has said nothing.
std::optional<Bytes> askedBeside(std::vector<std::string> replies) {
  resize::Observed kept{.vmi = {.version = "1", .spec = {.memory = {.guest = 4_Gi}}}};
  kept.machine.emplace();
  kept.machine->uid = "m";
  kept.machine->version = "1";
  kept.machine->guest = 4_Gi;
  const test::ScriptedServer server(std::move(replies));
  kube::Client client(server.config);
  return observe(client, {"n", "vm"}, {.machine = "1", .instance = "2"}, &kept, {})
      .value()
      .value()
      .machine.value()
      .guest;
}

TEST(Observe, KeepsTheVmWhileTheSizeOfItsVmiStandsStill) {
  EXPECT_EQ(askedBeside({instanceReply("4Gi")}), 4_Gi);
}

TEST(Observe, ReadsTheVmAgainBesideAVmiOfAnotherSize) {
  const std::string grown = test::reply(
      200, R"({"metadata":{"uid":"m"},"spec":{"template":{"spec":{"domain":{"memory":{"guest":"6Gi"}}}}}})");
  EXPECT_EQ(askedBeside({instanceReply("6Gi"), grown}), 6_Gi);
}

}  // namespace
}  // namespace vmfit::controller
