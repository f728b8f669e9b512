#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/api/meta.h"
#include "core/manifest/json.h"

namespace vmfit::render {

/// Writes a vmfit.io document with one long list, piece by piece, so that a fleet's is never held whole.
class ListWriter {
 public:
  enum class Format : std::uint8_t { Json, Yaml };

  explicit ListWriter(Format format) : format_(format) {}

  /// Items are JSON from this writer.
  static manifest::JsonWriter itemWriter(std::string& json);
  /// The costly part of adding an item, which may run on any thread.
  std::string convert(std::string itemJson) const;

  /// Each returns the next piece of the document.
  std::string begin(std::string_view kind, std::string_view listKey) const;
  std::string add(std::string_view converted);
  /// `restJson` is an indented object, whose members follow the list.
  std::string end(std::string_view restJson = "{}") const;

 private:
  Format format_;
  bool empty_ = true;
};

/// For JSON that vmfit has written itself.
std::string yamlOf(std::string_view ownJson);

/// For a document that is small enough to be written whole: opens it, up to its `kind`.
manifest::JsonWriter& beginDocument(manifest::JsonWriter& out, std::string_view kind);
std::string inFormat(const std::string& ownJson, ListWriter::Format format);

/// The members `kind`, `namespace` and `name`.
void writeRef(manifest::JsonWriter& out, const api::ObjectRef& ref);
/// The member `source`, null for an object from a cluster.
void writeSource(manifest::JsonWriter& out, const api::Source& source);
void writeStrings(manifest::JsonWriter& out, std::string_view key, std::span<const std::string> strings);

/// "db.yaml:12", "db.yaml", or empty.
std::string describe(const api::Source& source);
/// "VirtualMachine tenant/db".
std::string describe(const api::ObjectRef& ref);

}  // namespace vmfit::render
