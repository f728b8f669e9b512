#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/admission/admission.h"
#include "core/manifest/document.h"

namespace vmfit::webhook {

/// An AdmissionReview from the API server. The other members point into `document`.
struct Review {
  manifest::Document document;
  std::string_view uid;
  std::string_view name;  ///< Empty for an object that has only `generateName`.
  admission::AdmissionRequest request;
};

Result<Review> decodeReview(std::string_view body);

/// The AdmissionReview that answers the one with this `uid`.
std::string encodeReview(std::string_view uid, const admission::Decision& decision);

/// As many as the API server passes on whole, each on one line, and then a count of the others.
std::vector<std::string> deliverable(std::span<const std::string> warnings);

}  // namespace vmfit::webhook
