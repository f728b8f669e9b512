#include "core/admission/admission.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "app/webhook/review.h"
#include "busy_cluster.h"
#include "json_mutator.h"
#include "require.h"
#include "unit/support/apply_patch.h"

namespace vmfit::fuzz {
namespace {

void requireAnswer(const webhook::Review& review, const admission::Decision& decision) {
  const auto answer = manifest::parseJson(webhook::encodeReview(review.uid, decision));
  require(answer && answer->root().find("response")->stringAt("uid") == review.uid,
          "the answer is JSON, and names its request");
  require(decision.allowed || !decision.reason.empty(), "a refusal has a reason");
}

void admit(const webhook::Review& review, const api::Context& context) {
  static const admission::AdmissionSettings settings{
      {.agent = true, .inPlace = {.overhead = true, .guest = true, .shrink = true}}, {"image"}, "controller"};
  admission::AdmissionRequest request = review.request;
  request.controllerAlive = true;
  requireAnswer(review, admission::validate(request, context, settings));
  const admission::Decision decision = admission::mutate(request, context, settings);
  requireAnswer(review, decision);
  if (decision.patch.empty()) return;

  // applyPatch throws where the API server would fail the request.
  const std::string once = test::applyPatch(*request.object, decision.patch);
  // An update gets a warning where it cannot be read. Its ledger is still guarded, which may make it
  // readable.
  if (request.oldObject && !decision.warnings.empty()) return;
  const manifest::Document patched = manifest::parseJson(once).value();
  request.object = &patched.root();
  const admission::Decision again = admission::mutate(request, context, settings);
  require(again.allowed, "the webhook admits its own result");
  require(again.patch.empty(), "a second call changes nothing");
}

}  // namespace
}  // namespace vmfit::fuzz

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  return vmfit::fuzz::JsonMutator(seed).mutate(data, size, most);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace fuzz = vmfit::fuzz;
  static const std::array clusters{fuzz::busyCluster("v1.9.0", "ReservedOverheadMemlock"),
                                   fuzz::busyCluster("v1.6.6", "")};

  const auto review = vmfit::webhook::decodeReview({reinterpret_cast<const char*>(data), size});
  if (!review) {
    fuzz::require(!review.error().message.empty(), "a refusal has a reason");
    return 0;
  }
  for (const auto& cluster : clusters) fuzz::admit(*review, cluster);
  return 0;
}
