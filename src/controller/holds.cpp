#include "controller/holds.h"

#include <vector>

#include "model/running.h"

namespace vmfit::controller {

Result<std::map<std::string, Result<void>>> releaseAllHolds(kube::Client& client) {
  std::vector<kube::Address> held;
  const auto listed = client.list({kube::kVirtualMachineInstances}, [&](const manifest::Node& object) {
    model::Reading reading{object};
    if (!isOurs(model::readHold(model::Field(reading)["metadata"]))) return;
    held.push_back({kube::kVirtualMachineInstances, std::string(kube::metadataOf(object, "namespace")),
                    std::string(kube::metadataOf(object, "name"))});
  });
  if (!listed && !listed.error().isNotFound()) return fail(listed.error());

  const std::string patch =
      fmt::format(R"({{"metadata":{{"annotations":{{"{}":null}}}}}})", model::kHoldAnnotation);
  std::map<std::string, Result<void>> outcomes;
  for (const kube::Address& vmi : held) {
    const auto reply = client.patch(vmi, kube::PatchType::Merge, patch);
    outcomes[vmi.ns + "/" + vmi.name] =
        reply || reply.error().isNotFound() ? Result<void>() : fail(reply.error());
  }
  return outcomes;
}

}  // namespace vmfit::controller
