#pragma once

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include <gtest/gtest.h>

namespace vmfit::fuzz {

inline std::filesystem::path seedPath(const std::filesystem::path& name) { return VMFIT_SEEDS / name; }

inline std::string seed(const std::filesystem::path& name) {
  std::ifstream file(seedPath(name), std::ios::binary);
  EXPECT_TRUE(file.is_open()) << name;
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace vmfit::fuzz
