#include "whatif/diff.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <unordered_map>

#include "whatif/restart.h"
#include "whatif/snapshot.h"

namespace vmfit::whatif {
namespace {

using model::Workload;

/// One workload in both worlds, and what comparing them gave.
struct Match {
  const Workload* before = nullptr;
  const Workload* after = nullptr;
  std::optional<Standing> was;
  std::optional<Standing> is;
  std::unique_ptr<Change> change;
  std::vector<std::string> assumptions;
  std::string failure;

  const Workload& latest() const { return after ? *after : *before; }
};

struct RefHash {
  std::size_t operator()(const model::ObjectRef& ref) const {
    return std::hash<std::string>()(ref.name) * 31 + std::hash<std::string>()(ref.ns);
  }
};

class Matches {
 public:
  Matches(const World& before, const World& after) {
    all.reserve(std::max(before.selected.size(), after.selected.size()));
    byRef_.reserve(all.capacity());
    for (const Workload* workload : before.selected) place(*workload, &Match::before);
    for (const Workload* workload : after.selected) place(*workload, &Match::after);
  }

  /// A pool counts its VMs already.
  bool hasOwnerOf(const Workload& workload) const {
    if (workload.ownerKind.empty()) return false;
    const model::ObjectRef owner = workload.owner();
    return byRef_.contains(owner);
  }

  std::vector<Match> all;

 private:
  /// Of two with one name the later counts, and those with generated names are matched in order.
  void place(const Workload& workload, const Workload* Match::* side) {
    std::vector<std::size_t>& namesakes = byRef_[workload.meta.ref];
    auto at = namesakes.begin();
    if (!workload.hasFixedName())
      at = std::ranges::partition_point(namesakes, [&](std::size_t i) { return all[i].*side != nullptr; });
    if (at == namesakes.end()) {
      at = namesakes.insert(at, all.size());
      all.emplace_back();
    }
    all[*at].*side = &workload;
  }

  std::unordered_map<std::reference_wrapper<const model::ObjectRef>, std::vector<std::size_t>, RefHash,
                     std::equal_to<model::ObjectRef>>
      byRef_;
};

std::vector<Delta> deltasOf(const std::vector<Snapshot::Figure>& before,
                            const std::vector<Snapshot::Figure>& after) {
  std::vector<Delta> deltas;
  for (const auto& now : after) {
    const auto old = std::ranges::find(before, now.name, &Snapshot::Figure::name);
    if (old == before.end()) {
      deltas.push_back({now.name, now.unit, std::nullopt, now.value});
    } else if (old->value != now.value) {
      deltas.push_back({now.name, now.unit, old->value, now.value});
    }
  }
  for (const auto& old : before) {
    if (std::ranges::find(after, old.name, &Snapshot::Figure::name) == after.end())
      deltas.push_back({old.name, old.unit, old.value, std::nullopt});
  }
  return deltas;
}

/// A message holds figures that move with any change, so it takes no part in a finding's identity.
std::vector<checks::Finding> findingsOnlyIn(const Snapshot& one, const Snapshot& other) {
  std::vector<checks::Finding> only;
  std::ranges::copy_if(one.findings, std::back_inserter(only), [&](const checks::Finding& each) {
    return std::ranges::none_of(other.findings, [&](const checks::Finding& rival) {
      return rival.rule == each.rule && rival.phase == each.phase && rival.severity == each.severity;
    });
  });
  return only;
}

std::string nodeOf(const Workload& workload, const sizing::Environment& env) {
  if (!workload.meta.node.empty() || !workload.vm()) return workload.meta.node;
  const auto& launchers = env.context->in(workload.meta.ref.ns).launchers;
  const auto launcher = launchers.find(workload.meta.ref.name);
  return launcher == launchers.end() ? "" : launcher->second.meta.node;
}

Bytes requestOf(const std::optional<Standing>& standing) {
  return standing && standing->pod ? standing->pod->request * standing->replicas : Bytes();
}

/// Throws Overflow.
std::unique_ptr<Change> changeOf(const Match& match, const Snapshot& before, const Snapshot& after) {
  Change change{.before = match.was,
                .after = match.is,
                .values = deltasOf(before.values, after.values),
                .terms = deltasOf(before.terms, after.terms),
                .gained = findingsOnlyIn(after, before)};
  // `check` says nothing of the later life of a VM that does not start.
  if (match.is && match.is->outlook != Outlook::Blocked) change.resolved = findingsOnlyIn(before, after);
  if (match.was == match.is && change.values.empty() && change.terms.empty() && change.gained.empty() &&
      change.resolved.empty())
    return nullptr;

  change.ref = match.latest().meta.ref;
  change.source = match.latest().meta.source;
  change.requestChange = requestOf(match.is) - requestOf(match.was);
  std::ranges::stable_sort(change.terms, std::greater(),
                           [](const Delta& each) { return std::abs(each.change()); });
  if (change.loss() != Change::Loss::None) {
    change.reason = after.obstacle;
    change.fix = after.fix;
  }
  return std::make_unique<Change>(std::move(change));
}

Result<void> compare(Match& match, const World& before, const World& after, const Books& books) {
  const auto old = match.before ? snapshotOf(*match.before, before.env, books.before) : Snapshot();
  if (!old) return fail(old.error());
  auto now = match.after ? snapshotOf(*match.after, after.env, books.after) : Snapshot();
  if (!now) return fail(now.error());
  if (match.before) match.was = old->standing;
  if (match.after) match.is = now->standing;
  match.assumptions = std::move(now->assumptions);
  return checked([&] { return changeOf(match, *old, *now); }).map([&](std::unique_ptr<Change>&& change) {
    match.change = std::move(change);
  });
}

std::optional<Bytes> tightestMemoryQuota(const model::NamespaceContext& ns) {
  std::optional<Bytes> least;
  for (const model::Quota& quota : ns.quotas) {
    for (const auto& [key, hard] : quota.hard) {
      if (quota.scopes.empty() && (key == "requests.memory" || key == model::kMemory))
        least = std::min(least.value_or(hard.bytes()), hard.bytes());
    }
  }
  return least;
}

/// Sums matches into a Difference. Throws Overflow.
class Summing {
 public:
  Summing(const World& before, const World& after) : before_(before.env), after_(after.env) {}

  void add(Match& match, bool countedByOwner) {
    const Workload& workload = match.latest();
    if (!match.failure.empty()) return result_.failures.push_back({workload.meta, std::move(match.failure)});
    ++result_.compared;
    anyVm_ |= workload.vm() != nullptr;
    for (std::string& each : match.assumptions) assumptions_.insert(std::move(each));

    const std::string oldNode = match.before ? nodeOf(*match.before, before_) : "";
    std::string node = match.after ? nodeOf(*match.after, after_) : "";
    if (node.empty()) node = oldNode;
    if (!node.empty()) addTo(nodes_[node], match);
    if (!countedByOwner) {
      addTo(result_.all, match);
      addTo(namespaces_[workload.meta.ref.ns], match);
      if (match.change) addTerms(*match.change);
    }
    if (!match.change) return;
    match.change->node = std::move(node);
    changes_.push_back(match.change.get());
  }

  Difference finish() && {
    std::ranges::stable_sort(changes_, std::greater(), [](const Change* each) {
      return std::tuple(each->loss(), !each->gained.empty(), std::abs(each->requestChange.count()));
    });
    result_.changes.reserve(changes_.size());
    for (Change* change : changes_) result_.changes.push_back(std::move(*change));
    for (auto& [name, term] : terms_) result_.terms.push_back({name, term.workloads, term.change});
    std::ranges::stable_sort(result_.terms, std::greater(),
                             [](const auto& each) { return std::abs(each.change.count()); });
    result_.namespaces = changedOnes(namespaces_);
    for (Total& ns : result_.namespaces) ns.capacity = tightestMemoryQuota(after_.context->in(ns.name));
    result_.nodes = changedOnes(nodes_);
    for (Total& total : result_.nodes) {
      if (const auto* node = model::findNamed(after_.context->nodes(), total.name))
        total.capacity = ramIn(node->allocatable);
    }
    noteReleases();
    return std::move(result_);
  }

 private:
  static void addTo(Total& total, const Match& match) {
    if (match.was && match.was->pod) total.before.add(*match.was->pod, match.was->replicas);
    if (match.is && match.is->pod) total.after.add(*match.is->pod, match.is->replicas);
    total.changes += match.change ? 1 : 0;
  }

  static std::vector<Total> changedOnes(std::map<std::string, Total>& totals) {
    std::vector<Total> changed;
    for (auto& [name, total] : totals) {
      total.name = name;
      if (total.changes > 0) changed.push_back(std::move(total));
    }
    std::ranges::stable_sort(changed, std::greater(), [](const Total& each) {
      return std::abs((each.after.request - each.before.request).count());
    });
    return changed;
  }

  void addTerms(const Change& change) {
    if (change.kind() != Change::Kind::Changed || !change.before->pod || !change.after->pod) return;
    for (const Delta& term : change.terms) {
      TermTotal& total = terms_[term.name];
      ++total.workloads;
      total.change += Bytes(term.change()) * std::min(change.before->replicas, change.after->replicas);
    }
  }

  void noteReleases() {
    if (anyVm_) {
      result_.beforeRelease = before_.release.name;
      result_.afterRelease = after_.release.name;
    }
    auto& list = result_.assumptions;
    for (const sizing::Environment* env : {&before_, &after_}) {
      for (const std::string& each : anyVm_ ? env->assumptions : env->unseen) {
        if (std::ranges::count(list, each) == 0) list.push_back(each);
      }
    }
    list.insert(list.end(), assumptions_.begin(), assumptions_.end());
  }

  const sizing::Environment& before_;
  const sizing::Environment& after_;
  Difference result_;
  std::vector<Change*> changes_;
  std::map<std::string, Total> namespaces_;
  std::map<std::string, Total> nodes_;
  std::map<std::string, TermTotal> terms_;
  std::set<std::string> assumptions_;
  bool anyVm_ = false;
};

}  // namespace

Result<Difference> diff(const World& before, const World& after, const ForEach& forEach) {
  return checked([&] {
    const Books books = bookRestarts(before, after, forEach);
    Matches matches(before, after);
    forEach(matches.all.size(), [&](std::size_t i) {
      Match& match = matches.all[i];
      if (const auto done = compare(match, before, after, books); !done) match.failure = done.error().message;
    });
    Summing summing(before, after);
    for (Match& match : matches.all) summing.add(match, matches.hasOwnerOf(match.latest()));
    return std::move(summing).finish();
  });
}

}  // namespace vmfit::whatif
