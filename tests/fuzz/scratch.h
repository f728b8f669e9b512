#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "require.h"

namespace vmfit::fuzz {

/// A folder for the parsers that read files.
class Scratch {
 public:
  Scratch() : path_((std::filesystem::temp_directory_path() / "vmfit-fuzz-XXXXXX").string()) {
    require(mkdtemp(path_.data()) != nullptr, "a temporary folder can be made");
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

  /// Returns the file's path.
  std::string write(std::string_view name, std::string_view text) const {
    const std::filesystem::path file = std::filesystem::path(path_) / name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file, std::ios::binary) << text;
    return file.string();
  }

 private:
  std::string path_;
};

}  // namespace vmfit::fuzz
