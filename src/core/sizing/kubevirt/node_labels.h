#pragma once

#include <string_view>

// The labels that virt-handler gives a node. Each of these is followed by a name, and has the value "true".
namespace vmfit::sizing {

inline constexpr std::string_view kCpuModelLabel = "cpu-model.node.kubevirt.io/";
inline constexpr std::string_view kCpuFeatureLabel = "cpu-feature.node.kubevirt.io/";
inline constexpr std::string_view kCpuVendorLabel = "cpu-vendor.node.kubevirt.io/";
inline constexpr std::string_view kMigrationModelLabel = "cpu-model-migration.node.kubevirt.io/";
inline constexpr std::string_view kHostModelLabel = "host-model-cpu.node.kubevirt.io/";
inline constexpr std::string_view kHostFeatureLabel = "host-model-required-features.node.kubevirt.io/";
inline constexpr std::string_view kHypervLabel = "hyperv.node.kubevirt.io/";
inline constexpr std::string_view kMachineTypeLabel = "machine-type.node.kubevirt.io/";
inline constexpr std::string_view kTscLabel = "scheduling.node.kubevirt.io/tsc-frequency-";

}  // namespace vmfit::sizing
