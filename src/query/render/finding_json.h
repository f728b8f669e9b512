#pragma once

#include <span>

#include "core/rules/rules.h"
#include "query/render/list_writer.h"

namespace vmfit::render {

inline void writeFinding(manifest::JsonWriter& out, const rules::Finding& finding) {
  out.beginObject()
      .member("rule", idOf(finding.rule))
      .member("severity", nameOf(finding.severity))
      .member("phase", nameOf(finding.phase));
  writeRef(out.key("object").beginObject(), finding.object);
  writeSource(out.endObject(), finding.source);
  out.member("message", finding.message).member("fix", finding.fix).endObject();
}

inline void writeFindings(manifest::JsonWriter& out, std::string_view key,
                          std::span<const rules::Finding> findings) {
  out.key(key).beginArray();
  for (const rules::Finding& finding : findings) writeFinding(out, finding);
  out.endArray();
}

}  // namespace vmfit::render
