#include "controller/holds.h"

#include <vector>

#include "model/running.h"

namespace vmfit::controller {
namespace {

model::Hold holdOn(const manifest::Node& vmi) {
  model::Reading reading{vmi};
  return model::readHold(model::Field(reading)["metadata"]);
}

kube::Reply<void> removeHold(kube::Client& client, const kube::Address& vmi, const std::stop_token& stop) {
  const std::string patch =
      fmt::format(R"({{"metadata":{{"annotations":{{"{}":null}}}}}})", model::kHoldAnnotation);
  return client.patch(vmi, kube::PatchType::Merge, patch, kube::DryRun::No, stop)
      .map([](const manifest::Document& /*unused*/) {});
}

}  // namespace

kube::Reply<void> releaseHoldOf(kube::Client& client, const std::string& ns, const std::string& name,
                                const std::stop_token& stop) {
  const kube::Address address{kube::kVirtualMachineInstances, ns, name};
  return client.get(address, stop).and_then([&](const manifest::Document& vmi) {
    return holdOn(vmi.root()) == model::Hold::Resizing ? removeHold(client, address, stop)
                                                       : kube::Reply<void>();
  });
}

Result<std::map<std::string, Result<void>>> releaseAllHolds(kube::Client& client) {
  std::vector<kube::Address> held;
  const auto listed = client.list({kube::kVirtualMachineInstances}, [&](const manifest::Node& object) {
    if (!isOurs(holdOn(object))) return;
    held.push_back({kube::kVirtualMachineInstances, std::string(kube::metadataOf(object, "namespace")),
                    std::string(kube::metadataOf(object, "name"))});
  });
  if (!listed && !listed.error().isNotFound()) return fail(listed.error());

  std::map<std::string, Result<void>> outcomes;
  for (const kube::Address& vmi : held) {
    const auto reply = removeHold(client, vmi, {});
    outcomes[vmi.ns + "/" + vmi.name] =
        reply || reply.error().isNotFound() ? Result<void>() : fail(reply.error());
  }
  return outcomes;
}

}  // namespace vmfit::controller
