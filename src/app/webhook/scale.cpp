#include "app/webhook/scale.h"

#include "core/api/patches.h"
#include "io/kube/decoding.h"
#include "io/kube/encoding.h"

namespace vmfit::webhook {
namespace {

/// Less than the 5 s for which the API server waits by default.
constexpr std::chrono::seconds kTimeLimit{3};

struct Scale {
  std::string path;  ///< Of the object that is scaled.
  std::int64_t replicas = 0;
};

Scale readScale(const api::Field& review) {
  const api::Field request = review["request"];
  const auto segment = [](const api::Field& parent, std::string_view key) {
    return kube::percentEncoded(parent.required(key).text());
  };
  const api::Field resource = request["resource"];
  return {
      fmt::format("/apis/{}/{}/namespaces/{}/{}/{}", segment(resource, "group"), segment(resource, "version"),
                  segment(request, "namespace"), segment(resource, "resource"), segment(request, "name")),
      request["object"]["spec"]["replicas"].count().value_or(0)};
}

}  // namespace

Result<Scaling> fetchScaling(kube::Client& client, const Review& review) {
  const Result<Scale> scale = api::readWith(readScale, review.document.root());
  if (!scale) return fail(scale.error());
  const kube::Reply<std::string> text = client.send({.path = scale->path, .timeout = kTimeLimit});
  if (!text) return fail("cannot read what is being scaled: {}", text.error().message);
  Result<manifest::Document> before = kube::decodeObjects(*text, {});
  if (!before) return fail(before.error());
  Result<manifest::Document> after = manifest::parseJson(api::withReplicas(before->root(), scale->replicas));
  if (!after) return fail(after.error());
  return Scaling{std::move(*before), std::move(*after)};
}

}  // namespace vmfit::webhook
