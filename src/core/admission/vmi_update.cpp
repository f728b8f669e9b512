#include <algorithm>

#include "core/admission/admission_support.h"
#include "core/api/admission_patches.h"
#include "core/resize/hold.h"
#include "core/resize/migration_target.h"
#include "core/resize/obstacle.h"
#include "core/sizing/growth.h"
#include "core/sizing/kubevirt/overhead.h"

namespace vmfit::admission {
namespace {

using api::Instance;
using Writer = resize::InstanceWrite::Writer;

Writer writerOf(const AdmissionRequest& request, const AdmissionSettings& settings,
                const api::Context& context) {
  if (!settings.controllerAccount.empty() && request.user == settings.controllerAccount)
    return Writer::VmfitController;
  return isKubeVirtController(request.user, context) ? Writer::VirtController : Writer::Other;
}

void writeDeclinedTarget(api::JsonPatch& patch, const Instance& now, const Instance& next) {
  if (next.spec.labels.entries != now.spec.labels.entries)
    patch.remove({"metadata", "labels", std::string(resize::kTargetRequestLabel)});
  const std::string* size = next.spec.annotations.find(resize::kTargetTooSmallAnnotation);
  size ? patch.set(api::annotationPath(resize::kTargetTooSmallAnnotation), *size)
       : patch.remove(api::annotationPath(resize::kTargetTooSmallAnnotation));
}

/// Returns a refusal, if the tenant asks for more than is allowed.
std::optional<sizing::Refusal> writeGrowth(api::JsonPatch& patch, const Instance& old, const Instance& next,
                                           const sizing::Environment& env) {
  if (sizing::hasUnreadableLedger(old.spec)) return std::nullopt;
  auto [ledger, refusal] = resize::ledgerAfterWrite(old, next, env);
  if (sizing::changesLedger(old.spec, ledger))
    patch.set(api::annotationPath(api::kLedgerAnnotation), toJson(ledger));
  return refusal;
}

}  // namespace

Result<std::optional<sizing::Refusal>> steerResize(api::JsonPatch& patch, const AdmissionRequest& request,
                                                   const AdmissionSettings& settings,
                                                   const sizing::Environment& env) {
  const auto old = api::readWith(api::readInstance, *request.oldObject);
  const auto now = api::readWith(api::readInstance, *request.object);
  if (!now || !old) return fail(now ? old.error() : now.error());
  resize::InstanceWrite write{writerOf(request, settings, *env.context), request.controllerAlive};
  if (const std::string* text = now->spec.annotations.find(resize::kCommitAnnotation)) {
    if (const auto commit = resize::parseCommit(*text)) write.commit = *commit;
  }

  return checked([&]() -> std::optional<sizing::Refusal> {
    const Instance next = resize::steerWrite(*old, *now, write, env);
    writeInstanceChanges(patch, *now, next);
    writeDeclinedTarget(patch, *now, next);
    if (now->pending() && !next.pending())
      writeEndOfHotplug(patch, *now, sumOf(sizing::launcherOverhead(next.spec, env)));
    if (isOurs(next.hold)) patch.set(api::annotationPath(api::kHoldAnnotation), valueOf(next.hold));
    if (isOurs(now->hold) && !isOurs(next.hold)) patch.remove(api::annotationPath(api::kHoldAnnotation));

    if (write.writer == Writer::VmfitController) {
      const std::string* ledger = now->spec.annotations.find(api::kLedgerAnnotation);
      if (ledger) patch.set(api::annotationPath(api::kLedgerAnnotation), *ledger);
      return std::nullopt;
    }
    return resize::inPlaceFor(old->ns, env).overhead ? writeGrowth(patch, *old, next, env) : std::nullopt;
  });
}

}  // namespace vmfit::admission
