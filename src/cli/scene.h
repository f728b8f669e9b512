#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/input.h"
#include "sizing/environment.h"

namespace vmfit::cli {

class ClusterInput;

/// The flags with which every command is told what to look at.
struct SceneFlags {
  std::vector<std::string> names;
  std::vector<std::string> files;
  std::vector<std::string> parameters;
  std::vector<std::string> kataConfigs;
  std::string selector;
  std::string kubevirtVersion;
  bool recursive = false;
  bool allNamespaces = false;
  bool live = false;
  kube::ConnectionFlags connection;
  /// Not flags. One more workload, which gets the default namespace; and that no file means no cluster
  /// either.
  std::optional<model::Workload> imagined;
  bool offline = false;

  // For a command that needs more than workloads and their context.
  ObjectReader alsoRead;
  std::function<Result<void>(ClusterInput&)> readCluster;  ///< In place of reading the selected workloads.

  std::vector<Flag> describe();
};

/// The workloads to look at and the cluster around them, from files, a cluster, or both.
struct Scene {
  Input input;
  sizing::Environment env;
  std::vector<const model::Workload*> sizable;    ///< In input order. They share quotas, selected or not.
  std::vector<const model::Workload*> workloads;  ///< Those of them that are selected.

  std::int64_t skipped() const;
  /// "2 Secret, 1 Service".
  std::string describeSkipped() const;
  /// Prints a problem, and keeps it for the exit status and the report.
  void addProblem(const model::Workload& workload, const Error& error);
};

/// Prints what could not be read as it goes. Null where that leaves nothing to work with.
std::unique_ptr<Scene> loadScene(const SceneFlags& flags);

/// Likewise, but the files are laid over another scene, if one is given, which must outlive this one. Names
/// that are not found are left to `reportMissing`.
std::unique_ptr<Scene> loadLayer(const SceneFlags& flags, const Scene* beneath);
/// Adds a problem for each name and each parameter in the flags that none of the scenes has.
void reportMissing(Scene& scene, const SceneFlags& flags, const std::vector<const Scene*>& searched);

/// Says on standard error that there is no workload, and what there was instead.
void printNothingFound(const Scene& scene);

}  // namespace vmfit::cli
