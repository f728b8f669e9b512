#include "sizing/workload.h"

namespace vmfit::sizing {

bool isSizable(const model::Workload& workload, const Environment& env) {
  const auto* pod = workload.pod();
  return !pod || isKata(pod->spec.runtimeClass, env.context->runtimeClass(pod->spec.runtimeClass), env.kata);
}

KataContext kataContextOf(std::string_view ns, const Environment& env) {
  return {env.context->runtimeClasses(), env.context->in(ns).limitRanges};
}

Result<KataSizing> sizeKata(const model::PodTemplate& pod, std::string_view ns, const Environment& env) {
  return sizeKataPod(pod.spec, pod.annotations, kataContextOf(ns, env), env.kata);
}

}  // namespace vmfit::sizing
