#include "query/doctor/observations.h"

#include <algorithm>

namespace vmfit::doctor {

bool WebhookConfiguration::selectsNamespaces() const {
  return std::ranges::any_of(webhooks,
                             [](const Webhook& each) { return !each.namespaces.requirements.empty(); });
}

bool WebhookConfiguration::serves(const api::Labels& ns) const {
  return std::ranges::all_of(webhooks, [&](const Webhook& each) { return each.namespaces.matches(ns); });
}

std::optional<std::string_view> Part::flag(std::string_view name) const {
  for (const std::string_view argument : arguments) {
    if (argument.substr(0, argument.find('=')) == name)
      return argument.substr(std::min(name.size() + 1, argument.size()));
  }
  return std::nullopt;
}

bool Lease::isLive(Timestamp now) const {
  return !holder.empty() && (seenToChange || (renewed && std::chrono::abs(now - *renewed) <= duration));
}

api::Context contextOf(const Observations& seen) {
  api::Context context;
  if (seen.kubevirts && seen.kubevirts->size() == 1 && seen.kubevirts->front().config)
    context.add({*seen.kubevirts->front().config});
  for (auto [name, spec] : seen.policies.value_or(std::vector<Policy>())) {
    if (!spec) continue;
    spec->meta.ref.name = name;
    context.add({std::move(*spec)});
  }
  if (!seen.namespaces) return context;
  for (const auto& [name, labels] : *seen.namespaces)
    context.add({api::Namespace{{.ref = {.name = name}, .labels = labels}}});
  return context;
}

const WebhookConfiguration* ownAmong(const Seen<std::vector<WebhookConfiguration>>& configurations) {
  if (!configurations) return nullptr;
  const auto found = std::ranges::find_if(*configurations, &WebhookConfiguration::ours);
  return found == configurations->end() ? nullptr : &*found;
}

}  // namespace vmfit::doctor
