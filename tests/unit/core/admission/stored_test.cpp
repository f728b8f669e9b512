#include <fstream>
#include <map>
#include <sstream>

#include <gtest/gtest.h>

#include "core/api/field.h"
#include "core/api/kill_record.h"
#include "core/api/ledger.h"
#include "core/api/policy.h"
#include "core/api/record.h"
#include "core/api/rescue.h"
#include "core/manifest/document.h"

// What the first release stored in a cluster is read whole: written again, it has lost no value.
namespace vmfit::admission {
namespace {

using Values = std::map<std::string, std::string>;

std::string stored(std::string_view name) {
  std::ostringstream text;
  text << std::ifstream(fmt::format("{}/stored/{}.json", VMFIT_TEST_DATA, name)).rdbuf();
  return text.str();
}

void collect(const manifest::Value& node, const std::string& path, Values& values) {
  if (node.children.empty()) values[path] = node.text;
  for (std::size_t i = 0; i < node.children.size(); ++i) {
    const manifest::Value& child = node.children[i];
    collect(child, fmt::format("{}/{}", path, child.key.empty() ? std::to_string(i) : std::string(child.key)),
            values);
  }
}

/// By path, without the metadata.
Values valuesIn(const std::string& json) {
  Values values;
  collect(manifest::parseJson(json).value().root(), "", values);
  std::erase_if(values, [](const auto& each) { return each.first.starts_with("/metadata"); });
  return values;
}

template <typename T>
T readStored(std::string_view name, T (*reader)(const api::Field&)) {
  return api::readWith(reader, manifest::parseJson(stored(name)).value().root()).value();
}

TEST(StoredFormats, Ledger) {
  EXPECT_EQ(valuesIn(api::toJson(api::parseLedger(stored("ledger")).value())), valuesIn(stored("ledger")));
}

TEST(StoredFormats, InstanceRecord) {
  EXPECT_EQ(valuesIn(api::toJson(readStored("InstanceRecord", api::readRecord))),
            valuesIn(stored("InstanceRecord")));
}

TEST(StoredFormats, KillRecord) {
  EXPECT_EQ(valuesIn(api::toJson(readStored("KillRecord", api::readKillRecord))),
            valuesIn(stored("KillRecord")));
}

TEST(StoredFormats, RescueRequest) {
  EXPECT_EQ(valuesIn(api::toJson(readStored("RescueRequest", api::readRescueRequest))),
            valuesIn(stored("RescueRequest")));
}

TEST(StoredFormats, OverheadPolicy) {
  const api::Policy policy = readStored("OverheadPolicy", api::readPolicy);
  EXPECT_EQ(std::tie(policy.perVm, policy.perVcpu, policy.perGuestGiB), std::tuple(100_Mi, 10_Mi, 8_Mi));
  EXPECT_EQ(policy.namespaceSelector.requirements.size(), 1U);
}

}  // namespace
}  // namespace vmfit::admission
