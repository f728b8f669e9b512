#pragma once

#include <optional>
#include <stop_token>
#include <utility>

#include "core/api/field.h"
#include "io/kube/client.h"

// The client's replies as the typed values of core/api.
namespace vmfit::kube {

template <typename T>
Reply<T> parsed(const Reply<manifest::Document>& reply, T (*reader)(const api::Field&)) {
  if (!reply) return tl::unexpected(reply.error());
  return api::readWith(reader, reply->root()).map_error([](Error error) {
    return ApiError{std::move(error)};
  });
}

/// Nothing if there is no such object.
template <typename T>
Reply<std::optional<T>> parsedIfFound(const Reply<manifest::Document>& reply,
                                      T (*reader)(const api::Field&)) {
  if (!reply && reply.error().isNotFound()) return std::nullopt;
  return parsed(reply, reader);
}

/// Passes `visit` each object of a list as it arrives, and skips those that cannot be read.
template <typename T, typename Visitor>
Reply<void> listReadable(Client& client, const Query& query, T (*reader)(const api::Field&),
                         const Visitor& visit, const std::stop_token& stop = {},
                         const ListOptions& options = {}) {
  const auto read = [&](const manifest::Value& object) {
    if (Result<T> value = api::readWith(reader, object)) visit(std::move(*value));
  };
  return client.list(query, read, stop, options).map([](const std::string& /*version*/) {});
}

}  // namespace vmfit::kube
