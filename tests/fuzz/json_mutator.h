#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "core/manifest/document.h"
#include "core/manifest/json.h"
#include "unit/support/apply_patch.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace vmfit::fuzz {

/// Changes one value of a JSON document. Nearly every change of its bytes would end in the JSON parser.
class JsonMutator {
 public:
  explicit JsonMutator(unsigned seed) : random_(seed) {}

  /// The new size.
  std::size_t mutate(std::uint8_t* data, std::size_t size, std::size_t most) {
    const auto document = manifest::parseJson({reinterpret_cast<const char*>(data), size});
    if (!document || document->root().children.empty() || below(8) == 0)
      return LLVMFuzzerMutate(data, size, most);

    test::Tree root(document->root());
    std::vector<test::Tree*> parents;
    collectParents(root, parents);
    changeChild(*parents[below(parents.size())], *parents[below(parents.size())]);
    std::string text;
    manifest::JsonWriter json(text);
    root.write(json);
    if (text.size() > most) return LLVMFuzzerMutate(data, size, most);
    std::ranges::copy(text, data);
    return text.size();
  }

 private:
  static constexpr std::array kEdges{"0",        "-1",       "1",        "4294967296", "9223372036854775807",
                                     "1e308",    "null",     "true",     "false",      "{}",
                                     "[]",       R"("")",    R"("0")",   R"("1m")",    R"("-1Gi")",
                                     R"("3Gi")", R"("7Ei")", R"("1e30")"};

  std::size_t below(std::size_t bound) { return random_() % bound; }

  static void collectParents(test::Tree& tree, std::vector<test::Tree*>& parents) {
    if (!tree.children.empty()) parents.push_back(&tree);
    for (test::Tree& child : tree.children) collectParents(child, parents);
  }

  static std::string mutated(const std::string& text) {
    std::vector<std::uint8_t> bytes(text.begin(), text.end());
    bytes.resize(text.size() + 32);
    bytes.resize(LLVMFuzzerMutate(bytes.data(), text.size(), bytes.size()));
    return {bytes.begin(), bytes.end()};
  }

  static void setText(test::Tree& tree, std::string json) {
    tree.type = manifest::Value::Type::String;  // Any scalar is written as it stands.
    tree.children.clear();
    tree.text = std::move(json);
  }

  void changeChild(test::Tree& parent, const test::Tree& donor) {
    const auto child = parent.children.begin() + static_cast<std::ptrdiff_t>(below(parent.children.size()));
    test::Tree graft = donor.children[below(donor.children.size())];
    switch (below(6)) {
      case 0: parent.children.erase(child); break;
      case 1: parent.children.push_back(std::move(graft)); break;
      case 2: child->key = mutated(child->key); break;
      case 3: setText(*child, kEdges.at(below(kEdges.size()))); break;
      default: setText(*child, mutated(child->text));
    }
  }

  std::minstd_rand random_;
};

}  // namespace vmfit::fuzz
