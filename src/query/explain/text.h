#pragma once

#include <string>

#include "query/explain/explanation.h"
#include "query/render/detail.h"
#include "query/render/terminal.h"

namespace vmfit::explain {

/// Every term and container of one workload.
render::Detail detailOf(const Explanation& explanation);
/// The same under a heading, and with its assumptions.
/// With `placement`, also what its pods demand of a node.
std::string toDetail(const Explanation& explanation, const render::Terminal& terminal, bool placement);

/// "Refused", or "Not sized" where KubeVirt may know what vmfit does not.
std::string_view labelOf(const sizing::Refusal& refusal);

/// An amount of a resource for a table: "-" where there is none.
std::string cell(const api::ResourceList& list, std::string_view resource);

}  // namespace vmfit::explain
