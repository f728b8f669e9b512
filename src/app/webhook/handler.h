#pragma once

#include <cstdint>
#include <vector>

#include "app/webhook/review.h"
#include "app/webhook/secret_paths.h"
#include "core/admission/admission.h"
#include "io/daemon/context_cache.h"
#include "io/daemon/message.h"
#include "io/daemon/metrics.h"
#include "io/kube/lease.h"

namespace vmfit::webhook {

/// Answers the API server's AdmissionReviews. Thread-safe.
class Handler {
 public:
  /// `controller` is null where no guest is resized in place.
  Handler(kube::Client& client, SecretPaths& paths, const serve::ContextCache& cache,
          const kube::LeaseObserver* controller, plan::AdmissionSettings settings, serve::Metrics& metrics);

  serve::Response operator()(const serve::Request& request) const;
  /// Whether answering takes a call to the API server.
  bool mayBlock(const serve::Request& request) const;

 private:
  enum class Outcome : std::uint8_t { Admitted, Patched, Refused, NotSynced, Unchecked, Malformed };
  using Decide = plan::Decision (*)(const plan::AdmissionRequest&, const model::Context&,
                                    const plan::AdmissionSettings&);

  struct Route {
    std::string path;
    Decide decide;
    serve::Histogram duration;
    std::vector<serve::Counter> outcomes;
  };

  static Route makeRoute(const std::string& path, Decide decide, serve::Metrics& metrics);
  std::pair<Outcome, serve::Response> answer(const Route& route, std::string_view body) const;
  std::pair<Outcome, plan::Decision> decide(const Route& route, plan::AdmissionRequest request) const;
  std::pair<Outcome, plan::Decision> decideScaling(const Route& route, const Review& review) const;

  kube::Client& client_;
  SecretPaths& paths_;
  const serve::ContextCache& cache_;
  const kube::LeaseObserver* controller_;
  plan::AdmissionSettings settings_;
  std::vector<Route> routes_;
  serve::Counter unknownPaths_;
};

}  // namespace vmfit::webhook
