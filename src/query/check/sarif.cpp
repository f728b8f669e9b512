#include <cctype>
#include <utility>

#include "core/rules/registry.h"
#include "query/check/output.h"

namespace vmfit::check {
namespace {

using manifest::JsonWriter;

std::string uriOf(std::string_view path) {
  if (path.starts_with("./")) path.remove_prefix(2);
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = std::isalnum(byte) != 0 || std::string_view("/-._~").find(c) != std::string_view::npos;
    uri += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

/// SARIF 2.1.0, as code scanning services take it.
class SarifReport : public CheckReport {
 public:
  explicit SarifReport(std::string_view toolVersion) : toolVersion_(toolVersion) {}

  std::string begin() override {
    out_.beginObject()
        .member("$schema", "https://json.schemastore.org/sarif-2.1.0.json")
        .member("version", "2.1.0");
    out_.key("runs").beginArray().beginObject().key("tool").beginObject().key("driver").beginObject();
    out_.member("name", "vmfit").member("version", toolVersion_).key("rules").beginArray();
    for (const rules::Rule& rule : rules::allRules()) {
      out_.beginObject().member("id", rule.id);
      writeText("shortDescription", rule.summary);
      out_.endObject();
    }
    out_.endArray().endObject().endObject().key("results").beginArray();
    return std::exchange(json_, {});
  }

  std::string add(const api::Meta& /*object*/, std::span<const rules::Finding> findings) override {
    for (const rules::Finding& finding : findings) {
      out_.beginObject()
          .member("ruleId", finding.rule)
          .member("ruleIndex", *rules::findRule(finding.rule) - rules::allRules().data())
          .member("level", nameOf(finding.severity));
      writeText("message", fmt::format("{}: {}. Fix: {}.", render::describe(finding.object), finding.message,
                                       finding.fix.text()));
      writeLocation(finding.source);
      out_.key("properties").beginObject().member("phase", nameOf(finding.phase)).endObject().endObject();
    }
    return std::exchange(json_, {});
  }

  std::string end(const CheckTotals& totals) override {
    out_.endArray().key("invocations").beginArray().beginObject();
    out_.member("executionSuccessful", !totals.failed);
    out_.key("toolExecutionNotifications").beginArray();
    for (const render::Unreadable& each : totals.unreadable) {
      out_.beginObject().member("level", "error");
      writeText("message", each.message);
      writeLocation(each.source);
      out_.endObject();
    }
    for (const std::string& assumption : totals.assumptions.list()) {
      out_.beginObject().member("level", "note");
      writeText("message", "Assumed: " + assumption);
      out_.endObject();
    }
    out_.endArray().endObject().endArray().endObject().endArray().endObject();
    return json_ + '\n';
  }

 private:
  /// In a SARIF message, single braces are placeholders and brackets start links.
  void writeText(std::string_view key, std::string_view text) {
    std::string escaped;
    for (const char c : text) {
      if (c == '{' || c == '}') escaped += c;
      if (c == '[' || c == ']') escaped += '\\';
      escaped += c;
    }
    out_.key(key).beginObject().member("text", escaped).endObject();
  }

  void writeLocation(const api::Source& source) {
    if (!source.file) return;
    out_.key("locations").beginArray().beginObject().key("physicalLocation").beginObject();
    out_.key("artifactLocation").beginObject().member("uri", uriOf(*source.file)).endObject();
    if (source.line > 0) out_.key("region").beginObject().member("startLine", source.line).endObject();
    out_.endObject().endObject().endArray();
  }

  std::string toolVersion_;
  std::string json_;
  JsonWriter out_{json_, JsonWriter::Style::Indented};
};

}  // namespace

std::unique_ptr<CheckReport> sarifReport(std::string_view toolVersion) {
  return std::make_unique<SarifReport>(toolVersion);
}

}  // namespace vmfit::check
