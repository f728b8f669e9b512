#pragma once

#include <cstdint>
#include <optional>

#include "core/api/meta.h"
#include "core/api/pod.h"

namespace vmfit::api {

/// A pod that takes room on a node, and that is no launcher.
struct BoundPod {
  /// What a drain does to it.
  enum class OnDrain : std::uint8_t { Stays, Ends, IsReplaced };

  Meta meta;
  PodSpec spec;
  OnDrain onDrain = OnDrain::Ends;
};

/// Nothing for a pod that has no node yet, or has ended.
std::optional<BoundPod> readBoundPod(const Field& pod);
BoundPod::OnDrain onDrainUnder(std::string_view ownerKind);

}  // namespace vmfit::api
