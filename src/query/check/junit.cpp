#include <pugixml.hpp>

#include "core/base/text.h"
#include "core/rules/registry.h"
#include "query/check/output.h"

namespace vmfit::check {
namespace {

struct StringWriter : pugi::xml_writer {
  std::string text;

  void write(const void* data, std::size_t size) override {
    text.append(static_cast<const char*>(data), size);
  }
};

/// XML cannot hold control characters at all.
void setAttribute(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name).set_value(printable(value).c_str());
}

/// One test case for each object.
class JunitReport : public CheckReport {
 public:
  explicit JunitReport(rules::Severity failOn) : failOn_(failOn) {
    setAttribute(suite_, "name", "vmfit check");
  }

  std::string add(const api::Meta& object, std::span<const rules::Finding> findings) override {
    pugi::xml_node test = addCase(render::describe(object.ref), object.source);
    const rules::Finding* firstFailure = nullptr;
    std::string text;
    for (const rules::Finding& finding : findings) {
      if (!firstFailure && finding.severity >= failOn_) firstFailure = &finding;
      text += printable(fmt::format("{}: {} [{}, {}]: {}. Fix: {}.", render::describe(finding.source),
                                    nameOf(finding.severity), finding.rule, nameOf(finding.phase),
                                    finding.message, finding.fix.text())) +
              '\n';
    }
    if (text.empty()) return {};
    pugi::xml_node body = test.append_child(firstFailure ? "failure" : "system-out");
    body.text().set(text.c_str());
    if (firstFailure) {
      setAttribute(body, "type", firstFailure->rule);
      setAttribute(body, "message", firstFailure->message);
      ++failures_;
    }
    return {};
  }

  std::string end(const CheckTotals& totals) override {
    for (const render::Unreadable& each : totals.unreadable) {
      setAttribute(addCase("read " + render::describe(each.source), each.source).append_child("error"),
                   "message", each.message);
    }
    suite_.append_attribute("tests").set_value(tests_);
    suite_.append_attribute("failures").set_value(failures_);
    suite_.append_attribute("errors").set_value(totals.unreadable.size());
    StringWriter writer;
    document_.save(writer, "  ");
    return writer.text;
  }

 private:
  pugi::xml_node addCase(std::string_view name, const api::Source& source) {
    pugi::xml_node test = suite_.append_child("testcase");
    setAttribute(test, "name", name);
    setAttribute(test, "classname", source.file ? *source.file : "vmfit");
    ++tests_;
    return test;
  }

  rules::Severity failOn_;
  pugi::xml_document document_;
  pugi::xml_node suite_ = document_.append_child("testsuites").append_child("testsuite");
  std::size_t tests_ = 0;
  std::size_t failures_ = 0;
};

}  // namespace

std::unique_ptr<CheckReport> junitReport(rules::Severity failOn) {
  return std::make_unique<JunitReport>(failOn);
}

}  // namespace vmfit::check
