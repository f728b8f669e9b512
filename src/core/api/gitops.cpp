#include "core/api/gitops.h"

#include "core/base/text.h"

namespace vmfit::api {
namespace {

/// Its older mark, the label app.kubernetes.io/instance, is on whatever Helm installs too, so there only the
/// field manager tells.
bool isArgoCds(const Field& metadata) {
  // The id is APPLICATION:GROUP/KIND:NAMESPACE/NAME. Argo CD ignores one that was copied from another object.
  const Field id = metadata["annotations"]["argocd.argoproj.io/tracking-id"];
  if (id.present()) return id.text().ends_with(fmt::format("/{}", metadata["name"].text()));
  for (const Field entry : metadata["managedFields"].items()) {
    if (isAnyOf(entry["manager"].text(), {"argocd-controller", "argocd-application-controller"})) return true;
  }
  return metadata["labels"]["argocd.argoproj.io/instance"].present();
}

bool isFluxs(const Field& metadata) {
  const Field labels = metadata["labels"];
  const auto says = [&](std::string_view key, std::string_view value) {
    return lowercase(metadata["annotations"][key].text()) == value || lowercase(labels[key].text()) == value;
  };
  const bool leftAlone = says("kustomize.toolkit.fluxcd.io/reconcile", "disabled") ||
                         says("kustomize.toolkit.fluxcd.io/ssa", "ifnotpresent") ||
                         says("kustomize.toolkit.fluxcd.io/ssa", "ignore");
  return labels["helm.toolkit.fluxcd.io/name"].present() ||
         (labels["kustomize.toolkit.fluxcd.io/name"].present() && !leftAlone);
}

}  // namespace

std::string gitOpsToolOf(const Field& object) {
  if (isArgoCds(object["metadata"])) return "Argo CD";
  return isFluxs(object["metadata"]) ? "Flux" : "";
}

}  // namespace vmfit::api
