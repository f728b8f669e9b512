#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/manifest/json.h"
#include "core/manifest/objects.h"
#include "core/manifest/splitter.h"

namespace vmfit::manifest {

struct TraceOptions {
  Parameters parameters;
  std::size_t chunkBytes = SIZE_MAX;
  std::size_t runBytes = Splitter::kRunBytes;
};

/// Everything that reading a stream reports.
class Trace : Sink {
 public:
  explicit Trace(std::string_view input, const TraceOptions& options = {}) {
    const auto read = [&](std::span<char> buffer) {
      const std::size_t size = input.copy(buffer.data(), std::min(buffer.size(), options.chunkBytes));
      input.remove_prefix(size);
      return size;
    };
    Splitter splitter(read, options.runBytes);
    for (; const auto piece = splitter.next(); ++pieces) readObjects(*piece, options.parameters, *this);
  }

  std::vector<std::string> events;   ///< Such as "3: v1 Pod", or a line and a problem.
  std::vector<std::string> objects;  ///< As JSON.
  std::size_t pieces = 0;

 private:
  void object(const Value& root, std::string_view apiVersion, std::string_view kind) override {
    events.push_back(fmt::format("{}: {} {}", root.line, apiVersion, kind));
    objects.push_back(toJson(root));
  }
  void otherDocument() override { events.emplace_back("other"); }
  void problem(const Error& error) override {
    events.push_back(fmt::format("{}: {}", error.line, error.message));
  }
  void unrendered(int line) override { events.push_back(fmt::format("{}: unrendered", line)); }
  void parameter(std::string_view name) override { events.push_back(fmt::format("parameter {}", name)); }
};

}  // namespace vmfit::manifest
