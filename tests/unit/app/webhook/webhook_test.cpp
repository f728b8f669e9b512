#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "app/webhook/renewal.h"
#include "app/webhook/review.h"

namespace vmfit::webhook {
namespace {

using namespace std::chrono_literals;
using testing::EndsWith;
using testing::HasSubstr;

std::string reviewOf(std::string_view request) {
  return fmt::format(R"({{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{}}})",
                     request);
}

TEST(Review, IsDecoded) {
  const auto review =
      decodeReview(reviewOf(R"({"uid":"7","operation":"CREATE","kind":{"kind":"Pod"},"namespace":"vms",
      "userInfo":{"username":"ann"},"object":{"kind":"Pod"},"oldObject":null,"dryRun":true,"newerField":1})"));
  const admission::AdmissionRequest& request = review.value().request;
  EXPECT_EQ(
      fmt::format("{} {} {} {} {}", review->uid, request.operation, request.kind, request.ns, request.user),
      "7 CREATE Pod vms ann");
  EXPECT_EQ(request.object->stringAt("kind"), "Pod");
  EXPECT_EQ(request.oldObject, nullptr);
}

TEST(Review, OfADeeplyNestedObjectIsDecoded) {
  const std::string deep = std::string(9000, '[') + std::string(9000, ']');
  const auto review =
      decodeReview(reviewOf(R"({"uid":"7","operation":"CREATE","kind":{"kind":"Pod"},"object":{"x":)" + deep +
                            R"(,"kind":"Pod"}})"));
  EXPECT_EQ(review.value().request.object->stringAt("kind"), "Pod");
}

TEST(Review, ThatIsMalformedNamesTheField) {
  EXPECT_THAT(decodeReview(reviewOf("null")).error().message, HasSubstr("request"));
  EXPECT_THAT(decodeReview(reviewOf(R"({"uid":7})")).error().message, HasSubstr("request.uid"));
  EXPECT_THAT(decodeReview(R"({"apiVersion":"admission.k8s.io/v2"})").error().message,
              HasSubstr("apiVersion"));
}

TEST(Review, CarriesAPatchOrARefusalButNeverBoth) {
  EXPECT_EQ(
      encodeReview("a\"b", {}),
      R"({"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"a\"b","allowed":true}})");
  EXPECT_THAT(
      encodeReview("7", {.patch = "[{}]", .warnings = {"a\nb"}}),
      EndsWith(R"("allowed":true,"patchType":"JSONPatch","patch":"W3t9XQ==","warnings":["a\\x0ab"]}})"));
  EXPECT_THAT(
      encodeReview("7", {.allowed = false, .reason = "too big", .patch = "[{}]"}),
      EndsWith(R"("allowed":false,"status":{"code":403,"reason":"Forbidden","message":"too big"}}})"));
}

TEST(Warnings, StayWithinWhatTheApiServerPassesOnWhole) {
  std::string umlauts;
  while (umlauts.size() < 5000) umlauts += "ü";
  const std::vector<std::string> passed = deliverable(std::vector<std::string>(10, umlauts));
  ASSERT_EQ(passed.size(), 4U);
  EXPECT_EQ(passed.front(), umlauts.substr(0, 1020) + "...");
  EXPECT_THAT(passed.back(), HasSubstr("and 7 more"));
}

Certificate certificate(int serial, kube::Time now, std::chrono::hours lifetime) {
  return {{fmt::format("<{}>", serial)}, validityFrom(now, lifetime)};
}

/// Two replicas take their passes at any moments, while an administrator changes the lifetime.
RC_GTEST_PROP(Keyring, EveryReplicaAlwaysServesAValidCertificateThatIsTrusted, ()) {
  kube::Time now = kube::fromUnixSeconds(1'800'000'000);
  Keyring secret;
  std::string bundle;
  std::array<std::optional<Certificate>, 2> served;
  int issued = 0;
  for (std::size_t step = 0; step < 400; ++step, now += std::chrono::minutes(*rc::gen::inRange(20, 60))) {
    if (secret.needsRenewal(now))
      secret.renew(certificate(++issued, now, *rc::gen::element(24h, 48h, 96h)), now);
    const bool published = std::exchange(bundle, secret.bundle()) == secret.bundle();
    served.at(step % 2) = secret.serving(now, published);
    for (const auto& each : served) {
      if (!each) continue;
      RC_ASSERT(each->validity.from <= now && now < each->validity.until);
      RC_ASSERT(bundle.find(each->pair.certificate) != std::string::npos);
    }
  }
  RC_ASSERT(issued > 2);
}

TEST(Keyring, AReplicaWhoseClockIsWrongMisleadsNoOther) {
  const kube::Time now = kube::fromUnixSeconds(1'800'000'000);
  for (const auto skew : {20h, 1000h, -1000h}) {
    Keyring secret{certificate(0, now, 24h)};
    int issued = 0;
    for (int round = 0; round < 10; ++round) {
      for (const kube::Time clock : {now + skew, now})
        if (secret.needsRenewal(clock)) secret.renew(certificate(++issued, clock, 24h), clock);
      const daemon::Validity served = secret.serving(now, true).validity;
      EXPECT_TRUE(served.from <= now && now < served.until) << skew.count();
    }
    EXPECT_LE(issued, 3) << skew.count();
  }
}

TEST(Keyring, AnUnpublishedCertificateIsServedOnlyOnceThePreviousHasExpired) {
  const kube::Time start = kube::fromUnixSeconds(1'800'000'000);
  Keyring keyring{certificate(1, start, 24h)};
  keyring.renew(certificate(2, start + 16h, 24h), start + 16h);
  EXPECT_EQ(keyring.serving(start + 22h, true).pair.certificate, "<2>");
  EXPECT_EQ(keyring.serving(start + 22h, false).pair.certificate, "<1>");
  EXPECT_EQ(keyring.serving(start + 23h, false).pair.certificate, "<2>");

  keyring.renew(certificate(3, start + 1000h, 24h), start + 1000h);
  EXPECT_EQ(keyring.bundle(), "<3>");
}

}  // namespace
}  // namespace vmfit::webhook
