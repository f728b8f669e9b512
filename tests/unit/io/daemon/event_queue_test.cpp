#include "io/daemon/event_queue.h"

#include <gmock/gmock.h>

#include "unit/support/scripted_server.h"

namespace vmfit::daemon {
namespace {

using test::reply;
using testing::HasSubstr;

TEST(EventQueue, OutlastsAnOutageButNotARefusal) {
  test::ScriptedServer server({"", reply(503, ""), reply(201, "{}"), reply(403, ""), reply(201, "{}")});
  kube::Client client(server.config);
  EventQueue queue(client, std::chrono::milliseconds(1));
  for (const char* reason : {"Kept", "Refused", "Last"})
    queue.add({.about = {kube::kPods, "vms", "db"}, .reason = reason});
  EXPECT_THAT(server.requests(), testing::ElementsAre(HasSubstr("Kept"), HasSubstr("Kept"), HasSubstr("Kept"),
                                                      HasSubstr("Refused"), HasSubstr("Last")));
}

}  // namespace
}  // namespace vmfit::daemon
