#include "query/render/finding_json.h"

namespace vmfit::render {
namespace {

void writeShortage(manifest::JsonWriter& out, const cluster::Shortage& shortage) {
  const bool isCpu = shortage.resource.ends_with(api::kCpu);
  const auto amount = [&](const Quantity& quantity) {
    return isCpu ? quantity.milliValue() : quantity.value();
  };
  out.beginObject().member("resource", shortage.resource);
  out.member("unit", isCpu ? "millicores" : api::isInBytes(shortage.resource) ? "bytes" : "count");
  out.member("requested", amount(shortage.requested)).member("used", amount(shortage.used));
  out.member("total", amount(shortage.used + shortage.requested))
      .member("capacity", amount(shortage.capacity));
  out.member("missing", amount(shortage.missing())).endObject();
}

}  // namespace

void writeShortages(manifest::JsonWriter& out, const cluster::Shortages& shortages) {
  if (shortages.empty()) return;
  out.key("shortages").beginArray();
  for (const cluster::Shortage& shortage : shortages) writeShortage(out, shortage);
  out.endArray();
}

void writeFinding(manifest::JsonWriter& out, const rules::Finding& finding) {
  out.beginObject().member("rule", finding.rule).member("severity", nameOf(finding.severity));
  out.member("phase", nameOf(finding.phase)).member("effect", nameOf(finding.effect));
  writeRef(out.key("object").beginObject(), finding.object);
  writeSource(out.endObject(), finding.source);
  out.member("message", finding.message).member("fix", finding.fix.text());
  if (!finding.shortages.empty()) {
    writeRef(out.key("shortOf").beginObject(), finding.shortOf);
    writeShortages(out.endObject(), finding.shortages);
  }
  out.endObject();
}

void writeFindings(manifest::JsonWriter& out, std::string_view key,
                   std::span<const rules::Finding> findings) {
  out.key(key).beginArray();
  for (const rules::Finding& finding : findings) writeFinding(out, finding);
  out.endArray();
}

}  // namespace vmfit::render
