#pragma once

#include <string>

#include "query/drain/drain.h"
#include "query/render/detail.h"

// What the text and the page of `can-drain` say alike.
namespace vmfit::drain {

render::Tone toneOf(Evacuation::Verdict verdict);
/// Of the VMs on this one node.
std::int64_t countOf(const NodeVerdict& node, Evacuation::Outcome outcome);
/// "n1 and n2".
std::string namesOf(const NodeVerdict& node, const Drain& drain);

/// The VMs of all nodes that go together, and what stands in the way. With `onlyTrouble`, without those that
/// move.
render::Detail detailOf(const NodeVerdict& node, const Drain& drain, bool onlyTrouble);

/// "2 of 3 nodes drain; 1 is stuck."
std::string headlineOf(const Drain& drain);

}  // namespace vmfit::drain
