#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/api/workload.h"
#include "query/diff/difference.h"

namespace vmfit::diff {

/// One workload in both worlds, and what comparing them gave.
struct Match {
  const api::Workload* before = nullptr;
  const api::Workload* after = nullptr;
  bool countedByOwner = false;  ///< Its pool, or its VM, is compared too.

  std::optional<Standing> was;
  std::optional<Standing> is;
  std::unique_ptr<Change> change;
  std::vector<std::string> assumptions;
  std::string failure;

  const api::Workload& latest() const { return after ? *after : *before; }
};

struct Matching {
  std::vector<Match> matches;                  ///< In input order, the earlier side first.
  std::vector<const api::Workload*> shadowed;  ///< By a later one of their name on their side.
};

/// By kind, namespace and name. Those with generated names are matched in order.
Matching matchWorkloads(std::span<const api::Workload* const> before,
                        std::span<const api::Workload* const> after);

}  // namespace vmfit::diff
