#include "core/manifest/json_patch.h"

#include <algorithm>

#include "core/manifest/document.h"
#include "core/manifest/json.h"

namespace vmfit::manifest {
namespace {

using Edit = JsonPatch::Edit;

std::string pointerTo(std::string parent, std::string_view key) {
  parent += '/';
  for (const char c : key) {
    if (c == '~' || c == '/') {
      parent += c == '~' ? "~0" : "~1";
    } else {
      parent += c;
    }
  }
  return parent;
}

bool setsAnything(const Edit& edit) {
  return edit.kind == Edit::Kind::Set || std::ranges::any_of(edit.children, setsAnything);
}

bool holdsOthers(const Value* node) {
  return node != nullptr && (node->type == Value::Type::Map || node->type == Value::Type::List);
}

class Operations {
 public:
  explicit Operations(JsonWriter& writer) : writer_(writer) {}

  void editInside(const Edit& edit, const Value& node, const std::string& pointer) {
    if (node.type == Value::Type::List) {
      editItems(edit, node, pointer);
      return;
    }
    for (const Edit& child : edit.children)
      apply(child, node.find(child.key), pointerTo(pointer, child.key), "add");
  }

 private:
  /// From the last item to the first, so that removing one shifts none that is still to be edited.
  void editItems(const Edit& edit, const Value& list, const std::string& pointer) {
    for (std::size_t i = list.children.size(); i-- > 0;) {
      const auto found = std::ranges::find(edit.children, std::to_string(i), &Edit::key);
      if (found != edit.children.end())
        apply(*found, &list.children[i], pointerTo(pointer, found->key), "replace");
    }
  }

  /// `setOp` is "replace" in a list, where "add" would insert.
  void apply(const Edit& edit, const Value* node, const std::string& pointer, std::string_view setOp) {
    if (edit.kind == Edit::Kind::Keep && holdsOthers(node)) {
      editInside(edit, *node, pointer);
    } else if (edit.kind == Edit::Kind::Set && edit.children.empty()) {
      if (node == nullptr || manifest::toJson(*node) != edit.json) write(setOp, pointer, edit.json);
    } else if (setsAnything(edit)) {
      create(edit, pointer, setOp);
    } else if (edit.kind == Edit::Kind::Remove && node != nullptr) {
      writer_.beginObject().member("op", "remove").member("path", pointer).endObject();
    }
  }

  /// Writes a new value or an empty map, then the edits that were made inside it.
  void create(const Edit& edit, const std::string& pointer, std::string_view setOp) {
    const auto given = parseJson(edit.json);
    if (given && holdsOthers(&given->root())) {
      write(setOp, pointer, edit.json);
      editInside(edit, given->root(), pointer);
    } else if (std::ranges::any_of(edit.children, setsAnything)) {
      write(setOp, pointer, "{}");
      editInside(edit, Value{.type = Value::Type::Map}, pointer);
    } else {
      write(setOp, pointer, edit.json);
    }
  }

  void write(std::string_view op, const std::string& pointer, std::string_view json) {
    writer_.beginObject().member("op", op).member("path", pointer).key("value").raw(json).endObject();
  }

  JsonWriter& writer_;
};

}  // namespace

Edit& JsonPatch::replace(const Path& path, Edit::Kind kind) {
  Edit* edit = &root_;
  for (const std::string& key : path) {
    const auto found = std::ranges::find(edit->children, key, &Edit::key);
    edit = found == edit->children.end() ? &edit->children.emplace_back(Edit{key}) : &*found;
  }
  return *edit = Edit{edit->key, kind};
}

void JsonPatch::set(const Path& path, std::string_view text) {
  std::string json;
  appendQuoted(json, text);
  setJson(path, std::move(json));
}

void JsonPatch::setJson(const Path& path, std::string json) {
  replace(path, Edit::Kind::Set).json = std::move(json);
}

void JsonPatch::remove(const Path& path) { replace(path, Edit::Kind::Remove); }

std::string JsonPatch::toJson() const {
  std::string json;
  JsonWriter writer(json);
  Operations(writer.beginArray()).editInside(root_, *original_, "");
  writer.endArray();
  return json;
}

}  // namespace vmfit::manifest
