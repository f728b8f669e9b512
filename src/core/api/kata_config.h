#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/amount.h"
#include "core/base/result.h"

namespace vmfit::api {

enum class KataRuntime : std::uint8_t { Go, Rust };

/// The pod annotations that bear on a guest's size, without their common prefix.
inline constexpr std::string_view kKataAnnotationPrefix = "io.katacontainers.config.hypervisor.";
inline constexpr std::string_view kKataDefaultMemory = "default_memory";
inline constexpr std::string_view kKataDefaultVcpus = "default_vcpus";
inline constexpr std::string_view kKataMemoryOverhead = "memory_overhead";

/// What Kata's configuration.toml, or a fragment from its config.d, says about size.
struct KataConfig {
  std::string hypervisor;              ///< "qemu", "clh", "remote"...; empty if the file names none.
  std::optional<KataRuntime> runtime;  ///< Only a whole file shows whose it is.
  std::optional<bool> staticSizing;
  std::optional<Bytes> defaultMemory;
  std::optional<Bytes> maxMemory;
  std::optional<Bytes> overheadMemory;
  std::optional<Millicores> defaultVcpus;
  std::optional<Millicores> overheadVcpus;
  /// Those of the three annotations above that `enable_annotations` matches.
  std::optional<std::vector<std::string>> enabledAnnotations;
};

/// Reads at most 1 MiB.
Result<KataConfig> parseKataConfig(std::string_view toml);

}  // namespace vmfit::api
