#include "app/cli/resize_sizes.h"

#include <charconv>

#include "app/cli/flag_values.h"
#include "core/api/unit_typo.h"

namespace vmfit::cli {
namespace {

constexpr std::string_view kSocketsRange =
    "--sockets takes a whole number from 1 to 65535, or a change such as +2";

bool hasSign(std::string_view text) { return text.starts_with('+') || text.starts_with('-'); }

Result<std::int64_t> readBytes(std::string_view flag, std::string_view sign, std::string_view text) {
  const auto size = amountAfter(flag, text);
  if (!size) return fail(size.error());
  // A pod's memory has no block size, so 512M of overhead is as good as 512Mi.
  if (const auto meant = api::likelyMeantMemory(text, *size);
      meant && (flag == "--memory" || *size < Quantity(1_Mi)))
    return fail("{0}: {1}{2} is {3} bytes; did you mean {1}{4}?", flag, sign, text, size->value(), *meant);
  return size->value();
}

Result<std::int64_t> readCount(std::string_view text) {
  std::uint16_t count = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), count);
  if (problem != std::errc() || end != text.end()) return fail("{}", kSocketsRange);
  return count;
}

Result<std::optional<SizeFlag>> readSizeFlag(std::string_view flag, std::string_view text) {
  if (text.empty()) return std::nullopt;
  const std::string_view sign = text.substr(0, hasSign(text) ? 1 : 0);
  const std::string_view number = text.substr(sign.size());
  if (hasSign(number)) return fail("{}: {} has two signs", flag, text);
  const auto amount = flag == "--sockets" ? readCount(number) : readBytes(flag, sign, number);
  if (!amount) return fail(amount.error());
  return SizeFlag{sign == "-" ? -*amount : *amount, !sign.empty()};
}

std::int64_t resolved(const SizeFlag& size, std::int64_t present) {
  return size.relative ? checkedAdd(present, size.amount) : size.amount;
}

api::VmSize sizeNow(const api::Workload& workload, const resize::Observed* running,
                    const sizing::Environment& env) {
  if (running) return {running->vmi.guestRequested, std::max<std::int64_t>(running->vmi.socketsPlugged, 1)};
  const auto sized = resize::sizeWithoutVmfit(*workload.vm(), workload.meta.ref.ns, env);
  return sized ? api::VmSize{sized->guest, std::max<std::int64_t>(sized->vmi.cpu.sockets, 1)} : api::VmSize();
}

Bytes overheadNow(const api::Workload& workload, const resize::Observed* running) {
  const std::string* text = workload.vm()->spec.annotations.find(api::kResizeOverheadAnnotation);
  if (!text && running) text = running->vmi.spec.annotations.find(api::kResizeOverheadAnnotation);
  return text ? Quantity::parse(*text).value_or(Quantity()).bytes() : Bytes();
}

}  // namespace

Result<SizeFlags> readSizeFlags(std::string_view memory, std::string_view sockets,
                                std::string_view overhead) {
  const auto guest = readSizeFlag("--memory", memory);
  const auto count = readSizeFlag("--sockets", sockets);
  const auto extra = readSizeFlag("--overhead", overhead);
  for (const auto* each : {&guest, &count, &extra}) {
    if (!*each) return fail(each->error());
  }
  const auto isZero = [](const std::optional<SizeFlag>& size) {
    return size && !size->relative && size->amount == 0;
  };
  if (isZero(*guest)) return fail("--memory must be more than 0");
  if (isZero(*count)) return fail("{}", kSocketsRange);
  return SizeFlags{*guest, *count, *extra};
}

Result<resize::ResizeRequest> requestFor(const SizeFlags& sizes, const api::Workload& workload,
                                         const resize::Observed* running, const sizing::Environment& env) {
  const auto now = checked([&] { return sizeNow(workload, running, env); });
  if (!now) return fail(now.error());
  const Bytes overhead = overheadNow(workload, running);
  auto request = checked([&] {
    resize::ResizeRequest absolute;
    if (sizes.memory) absolute.memory = Bytes(resolved(*sizes.memory, now->guest.count()));
    if (sizes.sockets) absolute.sockets = resolved(*sizes.sockets, now->sockets);
    if (sizes.overhead) absolute.overhead = Bytes(resolved(*sizes.overhead, overhead.count()));
    return absolute;
  });
  if (!request) return request;
  if (request->memory && *request->memory <= Bytes())
    return fail("--memory would leave the guest nothing: it has {}", now->guest);
  if (request->sockets && (*request->sockets < 1 || *request->sockets > UINT16_MAX))
    return fail("--sockets would make its {} into {}", now->sockets, *request->sockets);
  if (request->overhead && *request->overhead < Bytes())
    return fail("--overhead takes away more than the {} that it has added", overhead);
  return request;
}

}  // namespace vmfit::cli
