#pragma once

#include <cstddef>

namespace vmfit::manifest {

// The API server stores no object above 1.5 MiB, and KubeVirt's deepest CRD nests about 40 levels.

/// Of one document, and of its text once aliases and Template parameters are expanded.
constexpr std::size_t kMostDocumentBytes = std::size_t{16} << 20U;
/// Scalars, lists and maps in one document, counting those that aliases stand for.
constexpr std::size_t kMostValues = 1'000'000;
/// The same in a manifest file, where the slowest YAML must still be refused within a second.
constexpr std::size_t kMostManifestValues = 250'000;
constexpr std::size_t kMostDepth = 128;
constexpr std::size_t kMostAnchors = 100'000;

struct ParseOptions {
  static ParseOptions manifestAt(int line) { return {line, kMostManifestValues}; }

  int firstLine = 1;  ///< Where the text starts in its file.
  std::size_t mostValues = kMostValues;
  std::size_t mostTextBytes = kMostDocumentBytes;  ///< In keys and scalars.
};

}  // namespace vmfit::manifest
