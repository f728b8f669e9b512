#include "core/admission/patch.h"

#include <algorithm>

#include "core/manifest/document.h"
#include "core/manifest/json.h"

namespace vmfit::admission {
namespace {

using manifest::JsonWriter;
using manifest::Value;
using Edit = JsonPatch::Edit;
using Path = JsonPatch::Path;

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
    const auto given = manifest::parseJson(edit.json);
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

/// Of the list called `key` under `parent`.
void writeChanges(JsonPatch& patch, const Path& parent, std::string_view key, const api::ResourceList& before,
                  const api::ResourceList& after) {
  const auto pathOf = [&](std::string_view name) {
    Path path;
    path.reserve(parent.size() + 2);
    path.assign(parent.begin(), parent.end());
    path.emplace_back(key);
    path.emplace_back(name);
    return path;
  };
  for (const auto& [name, quantity] : before) {
    if (!after.contains(name)) patch.remove(pathOf(name));
  }
  for (const auto& [name, quantity] : after) {
    if (before.get(name) != quantity) patch.set(pathOf(name), quantity);
  }
}

}  // namespace

Path annotationPath(std::string_view key) { return {"metadata", "annotations", std::string(key)}; }

void writeResourceChanges(JsonPatch& patch, const Path& path, const api::Resources& before,
                          const api::Resources& after) {
  writeChanges(patch, path, "requests", before.requests, after.requests);
  writeChanges(patch, path, "limits", before.limits, after.limits);
}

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
  manifest::appendQuoted(json, text);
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

void writeContainerChanges(JsonPatch& patch, const api::PodSpec& pod, const api::Container& container,
                           const api::Resources& after) {
  if (container.resources == after) return;
  const auto isApp = [](const api::Container& each) { return each.role == api::Container::Role::App; };
  const auto index = std::count_if(pod.containers.data(), &container, [&](const api::Container& each) {
    return isApp(each) == isApp(container);
  });
  writeResourceChanges(
      patch, {"spec", isApp(container) ? "containers" : "initContainers", std::to_string(index), "resources"},
      container.resources, after);
}

void writePodChanges(JsonPatch& patch, const api::PodSpec& before, const api::PodSpec& after) {
  for (std::size_t i = 0; i < before.containers.size(); ++i)
    writeContainerChanges(patch, before, before.containers[i], after.containers.at(i).resources);
  writeResourceChanges(patch, {"spec", "resources"}, before.podLevel, after.podLevel);
  writeChanges(patch, {"spec"}, "overhead", before.overhead, after.overhead);
  if (before.runtimeClass != after.runtimeClass) patch.set({"spec", "runtimeClassName"}, after.runtimeClass);
}

void writeAnnotationChanges(JsonPatch& patch, const api::Labels& before, const api::Labels& after) {
  for (const auto& [key, value] : before.entries) {
    if (!after.contains(key)) patch.remove(annotationPath(key));
  }
  for (const auto& [key, value] : after.entries) {
    const std::string* old = before.find(key);
    if (old == nullptr || *old != value) patch.set(annotationPath(key), value);
  }
}

}  // namespace vmfit::admission
