#include "app/cli/flag_values.h"

#include "core/api/unit_typo.h"
#include "core/sizing/kubevirt/references.h"

namespace vmfit::cli {

Result<Quantity> amountAfter(std::string_view flag, std::string_view text) {
  auto amount = Quantity::parse(text);
  if (!amount) return fail("{}: {}", flag, amount.error().message);
  if (amount->isNegative()) return fail("{}: {} is negative", flag, text);
  return amount;
}

Result<Quantity> sizeAfter(std::string_view flag, std::string_view text) {
  auto size = amountAfter(flag, text);
  const auto meant = size && *size < Quantity(1_Mi) ? api::likelyMeantMemory(text, *size) : std::nullopt;
  if (meant) return fail("{}: {} is less than 1Mi; did you mean {}?", flag, text, *meant);
  return size;
}

Result<void> requireInstancetype(const api::Reference& instancetype, std::string_view ns,
                                 const sizing::Environment& env) {
  const sizing::References found = sizing::resolveReferences({.instancetype = instancetype}, ns, env);
  if (found.unresolved.empty()) return {};
  return fail("--instancetype: {}; {}", found.unresolved.front().message, found.unresolved.front().fix);
}

std::optional<render::ListWriter::Format> dataFormatOf(std::string_view output) {
  if (output == "json") return render::ListWriter::Format::Json;
  if (output == "yaml") return render::ListWriter::Format::Yaml;
  return std::nullopt;
}

}  // namespace vmfit::cli
