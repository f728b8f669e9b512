#include "core/rules/input_warnings.h"

namespace vmfit::checks {
namespace {

using model::Slip;

Finding unitTypo(const Slip& slip) {
  const Quantity written = Quantity::parse(slip.written).value_or(Quantity());
  const Bytes bytes = written.bytes();
  Finding finding{
      .rule = Rule::UnitTypo, .severity = Severity::Warning, .fix = fmt::format("write {}", slip.meant)};
  if (bytes < 1_M) {
    finding.severity = Severity::Error;
    finding.message =
        fmt::format("{}: {} is a size in {}; {} was probably meant", slip.path, slip.written,
                    slip.written.ends_with('m') ? "thousandths of a byte" : "bytes", slip.meant);
  } else if (!written.isWhole()) {
    finding.message = fmt::format("{}: {} is not a whole number of bytes, and is stored as {}", slip.path,
                                  slip.written, written.roundedUpToMilli());
  } else {
    // 1024M is everywhere, KubeVirt's own examples included, and costs little.
    if (Quantity::parse(slip.meant).value_or(written).bytes() - bytes < 64_Mi)
      finding.severity = Severity::Note;
    finding.message =
        fmt::format("{}: {} is {:.2f}Mi ({}Mi rounded up); {} was probably meant", slip.path, slip.written,
                    static_cast<double>(bytes.count()) / static_cast<double>((1_Mi).count()),
                    bytes.roundedUp(1_Mi) / 1_Mi, slip.meant);
  }
  return finding;
}

Finding unknownField(const Slip& slip) {
  if (slip.kind == Slip::Kind::Misplaced) {
    return {.rule = Rule::UnknownField,
            .severity = Severity::Warning,
            .message = fmt::format("the annotation {} has no effect here, because it does not reach the VMI",
                                   slip.written),
            .fix = fmt::format("move it to {}", slip.meant)};
  }
  // A name unlike any other may belong to a newer release.
  if (slip.meant.empty()) {
    return {.rule = Rule::UnknownField,
            .severity = Severity::Warning,
            .message = fmt::format("{} is not a known field, and was not counted", slip.path),
            .fix = "check its indentation, or remove it"};
  }
  return {.rule = Rule::UnknownField,
          .message = fmt::format("{} is not a known field, and was not counted; did you mean {}?", slip.path,
                                 slip.meant),
          .fix = fmt::format("rename it to {}", slip.meant)};
}

}  // namespace

std::vector<Finding> checkSlips(const model::Meta& object, std::span<const Slip> slips) {
  std::vector<Finding> findings;
  for (const Slip& slip : slips) {
    Finding& finding =
        findings.emplace_back(slip.kind == Slip::Kind::Unit ? unitTypo(slip) : unknownField(slip));
    finding.object = object.ref;
    finding.source = object.source.at(slip.line);
  }
  return findings;
}

}  // namespace vmfit::checks
