#pragma once

#include <map>
#include <string>

#include "core/api/field.h"
#include "query/doctor/observations.h"

// Objects of an API server to observations.
namespace vmfit::doctor {

/// "shop/db", or just the name.
std::string qualifiedNameOf(const api::Field& object);

ObservedNode readNode(const api::Field& object);
KubeVirt readKubeVirt(const api::Field& object);
Policy readPolicy(const api::Field& object);
WebhookConfiguration readWebhookConfiguration(const api::Field& object);
Part readPart(const api::Field& object);
AgentPod readAgentPod(const api::Field& pod);
Lease readLease(const api::Field& object);

void addInstance(Fleet& fleet, const api::Field& vmi);
/// An InstanceRecord may know of an earlier time at which its VMI was held.
void addRecord(Fleet& fleet, const api::Field& record);
void addIfGated(std::map<std::string, GatedPod>& pods, const api::Field& launcher);

}  // namespace vmfit::doctor
