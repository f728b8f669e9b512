#pragma once

#include <map>
#include <string>

#include "core/api/field.h"
#include "query/doctor/observations.h"

// Objects of an API server to observations.
namespace vmfit::doctor {

/// "shop/db", or just the name.
std::string qualifiedNameOf(const model::Field& object);

Node readNode(const model::Field& object);
KubeVirt readKubeVirt(const model::Field& object);
Policy readPolicy(const model::Field& object);
WebhookConfiguration readWebhookConfiguration(const model::Field& object);
Part readPart(const model::Field& object);
AgentPod readAgentPod(const model::Field& pod);
Lease readLease(const model::Field& object);

void addInstance(Fleet& fleet, const model::Field& vmi);
/// An InstanceRecord may know of an earlier time at which its VMI was held.
void addRecord(Fleet& fleet, const model::Field& record);
void addIfGated(std::map<std::string, GatedPod>& pods, const model::Field& launcher);

}  // namespace vmfit::doctor
