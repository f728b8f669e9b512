#pragma once

#include "app/webhook/review.h"
#include "io/kube/client.h"

namespace vmfit::webhook {

/// A pool or a replica set, as it is and as a write to its `scale` subresource would leave it.
struct Scaling {
  manifest::Document before;
  manifest::Document after;
};

/// The review of such a write holds only the two numbers, so this asks the API server for the object.
Result<Scaling> fetchScaling(kube::Client& client, const Review& review);

}  // namespace vmfit::webhook
