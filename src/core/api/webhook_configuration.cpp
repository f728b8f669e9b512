#include "core/api/webhook_configuration.h"

#include <algorithm>

namespace vmfit::api {
namespace {

bool lists(const Field& list, std::string_view wanted) {
  const std::vector<std::string> all = list.strings();
  return std::ranges::any_of(
      all, [&](const std::string& each) { return each == wanted || each == "*" || each == "*/*"; });
}

bool isCalledFor(const Field& webhook, std::string_view operation, std::string_view group,
                 std::string_view plural) {
  for (const Field rule : webhook["rules"].items()) {
    if (lists(rule["apiGroups"], group) && lists(rule["resources"], plural) &&
        lists(rule["operations"], operation))
      return true;
  }
  return false;
}

std::string hostOf(const Field& client) {
  if (const Field service = client["service"]; service.isSet())
    return fmt::format("{}.{}.svc", service["name"].text(), service["namespace"].text());
  std::string_view url = client["url"].text();
  url.remove_prefix(std::min(std::string_view("https://").size(), url.size()));
  return std::string(url.starts_with('[') ? url.substr(1, url.find(']') - 1)
                                          : url.substr(0, url.find_first_of(":/")));
}

Webhook readWebhook(const Field& webhook) {
  const Field client = webhook["clientConfig"];
  const std::string_view url = client["url"].text();
  const std::string_view origin = url.substr(0, url.find('/', std::string_view("https://").size()));
  return {.name = webhook["name"].string(),
          .host = hostOf(client),
          .path = std::string(url.empty() ? client["service"]["path"].text() : url.substr(origin.size())),
          .caBundle = client["caBundle"].string(),
          .failsOpen = webhook["failurePolicy"].text() == "Ignore",
          .reinvoked = webhook["reinvocationPolicy"].text() == "IfNeeded",
          .takesPods = isCalledFor(webhook, "CREATE", "", "pods"),
          .takesVmis = isCalledFor(webhook, "CREATE", "kubevirt.io", "virtualmachineinstances"),
          .takesVmiUpdates = isCalledFor(webhook, "UPDATE", "kubevirt.io", "virtualmachineinstances"),
          .takesVms = isCalledFor(webhook, "CREATE", "kubevirt.io", "virtualmachines"),
          .takesScaling = isCalledFor(webhook, "UPDATE", "pool.kubevirt.io", "virtualmachinepools/scale"),
          .namespaces = readSelector(webhook["namespaceSelector"]),
          .serviceNamespace = client["service"]["namespace"].string(),
          .origin = std::string(origin)};
}

}  // namespace

bool WebhookConfiguration::selectsNamespaces() const {
  return std::ranges::any_of(webhooks,
                             [](const Webhook& each) { return !each.namespaces.requirements.empty(); });
}

bool WebhookConfiguration::serves(const Labels& ns) const {
  return std::ranges::all_of(webhooks, [&](const Webhook& each) { return each.namespaces.matches(ns); });
}

WebhookConfiguration readWebhookConfiguration(const Field& object) {
  WebhookConfiguration configuration{
      .name = object["metadata"]["name"].string(),
      .ours = isInstallation(object),
      .version = object["metadata"]["labels"]["app.kubernetes.io/version"].string(),
      .settings = readWith(readInstallation, *object.node()),
      .resourceVersion = object["metadata"]["resourceVersion"].string()};
  for (const Field webhook : object["webhooks"].items())
    configuration.webhooks.push_back(readWebhook(webhook));
  return configuration;
}

std::string readEnforcedPolicy(const Field& binding) {
  const Field spec = binding["spec"];
  return std::ranges::count(spec["validationActions"].strings(), "Deny") > 0 ? spec["policyName"].string()
                                                                             : "";
}

}  // namespace vmfit::api
