#include "sizing/workload.h"

namespace vmfit::sizing {

bool isSizable(const model::Workload& workload, const Environment& env) {
  const auto* pod = workload.pod();
  return pod == nullptr ||
         isKata(pod->spec.runtimeClass, env.context->runtimeClass(pod->spec.runtimeClass), env.kata);
}

KataContext kataContextOf(std::string_view ns, const Environment& env) {
  return {env.context->runtimeClasses(), env.context->in(ns).limitRanges};
}

Result<KataSizing> sizeKata(const model::PodTemplate& pod, std::string_view ns, const Environment& env) {
  const KataOptions withoutWebhook{env.kata.files};
  if (pod.spec.overhead.empty())
    return sizeKataPod(pod.spec, pod.annotations, kataContextOf(ns, env),
                       env.webhookSkips(ns) ? withoutWebhook : env.kata);
  // Admission writes the overhead, so this pod exists, and no newer LimitRange or remedy will change it.
  return sizeKataPod(pod.spec, pod.annotations, {env.context->runtimeClasses()}, withoutWebhook);
}

}  // namespace vmfit::sizing
