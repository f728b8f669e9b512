#include "app/webhook/review.h"

#include "core/api/field.h"
#include "core/base/text.h"
#include "core/manifest/json.h"
#include "io/kube/decoding.h"
#include "io/kube/encoding.h"

namespace vmfit::webhook {
namespace {

constexpr std::string_view kApiVersion = "admission.k8s.io/v1";
constexpr std::string_view kKind = "AdmissionReview";

/// Two of the largest objects that etcd stores fit; 8 MiB of "0,0,0" does not.
constexpr manifest::ParseOptions kReviewLimits{.mostValues = 400'000};

/// Once a request's warnings pass 4096 characters, the API server cuts each to 256. Other webhooks
/// have theirs too.
constexpr std::size_t kMostWarningsBytes = 3072;
constexpr std::size_t kMostWarningBytes = 1024;

std::string shortened(std::string text) {
  constexpr std::string_view kEllipsis = "...";
  if (text.size() <= kMostWarningBytes) return text;
  std::size_t end = kMostWarningBytes - kEllipsis.size();
  while ((static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80U) --end;  // inside a UTF-8 character
  return text.replace(end, std::string::npos, kEllipsis);
}

const manifest::Value* objectAt(const api::Field& field) { return field.isSet() ? field.node() : nullptr; }

}  // namespace

Result<Review> decodeReview(std::string_view body) {
  Result<manifest::Document> document = kube::decodeObjects(body, kReviewLimits);
  if (!document) return fail(document.error());
  Review review{std::move(*document)};

  api::Reading reading{review.document.root()};
  const api::Field root(reading);
  root.required("apiVersion").oneOf({kApiVersion});
  root.required("kind").oneOf({kKind});
  const api::Field request = root.required("request");
  review.uid = request.required("uid").text();
  review.name = request["name"].text();
  review.request = {.operation = request.required("operation").text(),
                    .kind = request.required("kind").required("kind").text(),
                    .ns = request["namespace"].text(),
                    .user = request["userInfo"]["username"].text(),
                    .object = objectAt(request["object"]),
                    .oldObject = objectAt(request["oldObject"])};
  if (reading.error) return fail(*reading.error);
  return review;
}

std::string encodeReview(std::string_view uid, const admission::Decision& decision) {
  std::string text;
  manifest::JsonWriter json(text);
  json.beginObject().member("apiVersion", kApiVersion).member("kind", kKind);
  json.key("response").beginObject().member("uid", uid).member("allowed", decision.allowed);
  if (!decision.allowed) {
    json.key("status").beginObject().member("code", 403).member("reason", "Forbidden");
    json.member("message", printable(decision.reason)).endObject();
  } else if (!decision.patch.empty()) {
    json.member("patchType", "JSONPatch").member("patch", kube::toBase64(decision.patch));
  }
  if (!decision.warnings.empty()) {
    json.key("warnings").beginArray();
    for (const std::string& warning : deliverable(decision.warnings)) json.value(warning);
    json.endArray();
  }
  json.endObject().endObject();
  return text;
}

std::vector<std::string> deliverable(std::span<const std::string> warnings) {
  std::vector<std::string> passed;
  std::size_t bytes = 0;
  for (const std::string& warning : warnings) {
    std::string line = shortened(printable(warning));
    bytes += line.size();
    if (bytes > kMostWarningsBytes) break;
    passed.push_back(std::move(line));
  }
  if (const std::size_t others = warnings.size() - passed.size(); others > 0)
    passed.push_back(fmt::format("vmfit: and {} more; `vmfit check` shows them all", others));
  return passed;
}

}  // namespace vmfit::webhook
