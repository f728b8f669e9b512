#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/api/object.h"
#include "core/manifest/json.h"
#include "core/manifest/objects.h"
#include "core/manifest/splitter.h"
#include "require.h"

namespace vmfit::fuzz {
namespace {

using manifest::Value;

/// Aliases can make a small input large, and writing those out would only slow the search.
bool isSmall(const Value& node, std::size_t& budget) {
  const std::size_t cost = 1 + node.key.size() + node.text.size();
  if (cost > budget) return false;
  budget -= cost;
  return std::ranges::all_of(node.children, [&](const Value& child) { return isSmall(child, budget); });
}

void requireRoundTrips(const Value& node) {
  if (std::size_t budget = 20'000; !isSmall(node, budget)) return;
  const auto fromJson = manifest::parseJson(manifest::toJson(node));
  require(fromJson.has_value(), "written JSON parses");
  const auto fromYaml = manifest::parseYaml(manifest::toYaml(node));
  require(fromYaml.has_value(), "written YAML parses");
  require(manifest::toJson(fromYaml->root()) == manifest::toJson(fromJson->root()),
          "JSON and YAML say the same");
}

/// Reads objects as the commands do, and keeps a trace of the outcome.
class Tracer : public manifest::Sink {
 public:
  void object(const Value& root, std::string_view apiVersion, std::string_view kind) override {
    const auto read = api::readObject(root, {.apiVersion = apiVersion, .kind = kind});
    trace += fmt::format("{} {} {}\n", root.line, kind, read ? "" : read.error().message);
  }
  void otherDocument() override { trace += "other\n"; }
  void problem(const Error& error) override {
    require(error.line > 0 && !error.message.empty(), "a problem has a line and a cause");
    trace += fmt::format("{} {}\n", error.line, error.message);
  }
  void unrendered(int line) override { trace += fmt::format("{} unrendered\n", line); }
  void parameter(std::string_view name) override { trace += name; }

  std::string trace;
};

std::string traceOf(std::string_view input, std::size_t chunkBytes, std::size_t runBytes) {
  const auto read = [&](std::span<char> buffer) {
    const std::size_t size = input.copy(buffer.data(), std::min(buffer.size(), chunkBytes));
    input.remove_prefix(size);
    return size;
  };
  manifest::Splitter splitter(read, runBytes);
  Tracer tracer;
  while (const auto piece = splitter.next()) manifest::readObjects(*piece, {{"MEMORY", "2Gi"}}, tracer);
  return tracer.trace;
}

void fuzz(std::string_view input) {
  // Short runs make the splitter treat small Lists as it does large ones.
  const std::size_t runBytes = input.size() % 2 == 0 ? 16 : manifest::Splitter::kRunBytes;
  require(traceOf(input, SIZE_MAX, runBytes) == traceOf(input, 1 + input.size() % 61, runBytes),
          "the result does not depend on how the bytes arrive");
  if (const auto yaml = manifest::parseYaml(input)) requireRoundTrips(yaml->root());
  if (const auto json = manifest::parseJson(input)) requireRoundTrips(json->root());
}

}  // namespace
}  // namespace vmfit::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  vmfit::fuzz::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
