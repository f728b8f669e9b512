#pragma once

#include "core/rules/subject.h"

namespace vmfit::rules {

/// "limits.memory needs 5Gi of 4Gi: 1Gi short".
std::string describeExcess(std::span<const sizing::QuotaExcess> excess);

/// What the API server holds against a pod by itself: LimitRanges, validity, and values that a quota needs.
void checkAdmission(Subject& subject, const RequiredPod& required);

/// For the workload's own pods, from the QuotaBook.
void checkQuotaAtStart(Subject& subject, const RequiredPod& required);

/// For one more pod beside all that runs.
void checkQuotaRoom(Subject& subject, const RequiredPod& required);

/// Whether any node could hold the pod; at a migration, whether a second one could.
void checkNodes(Subject& subject, const RequiredPod& required);

struct NodeRoom {
  std::int64_t nodes = 0;  ///< Those that the pod selects.
  std::int64_t pods = 0;
};

/// How many such pods the nodes hold at once, if they hold nothing else.
NodeRoom roomOnNodes(const api::PodSpec& pod, std::span<const api::Node> nodes);

}  // namespace vmfit::rules
