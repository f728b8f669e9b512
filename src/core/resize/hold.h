#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/api/running.h"
#include "core/sizing/environment.h"

// The webhook's part of a resize: what becomes of a write to a running VMI.
namespace vmfit::resize {

inline constexpr std::string_view kCommitAnnotation = "vmfit.io/commit";

/// The controller's word that the domain has this size. It lives for one request.
struct Commit {
  Bytes guest;
  std::int64_t sockets = 0;
  bool adopt = false;  ///< The spec still has the former memory, and is to follow.
};

std::string toJson(const Commit& commit);
Result<Commit> parseCommit(std::string_view json);

struct InstanceWrite {
  enum class Writer : std::uint8_t { VirtController, VmfitController, Other };

  Writer writer = Writer::Other;
  bool controllerAlive = false;
  std::optional<Commit> commit;
};

/// The VMI that is to be stored. Applied to its own result, it changes nothing.
api::Instance steerWrite(const api::Instance& old, api::Instance now, const InstanceWrite& write,
                         const sizing::Environment& env);

}  // namespace vmfit::resize
