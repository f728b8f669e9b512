#include "io/launcher/protocol.h"

#include <algorithm>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "core/api/field.h"
#include "core/base/text.h"
#include "core/manifest/document.h"
#include "io/linux/kernel_text.h"

namespace vmfit::launcher {
namespace {

using api::Field;
using manifest::JsonWriter;

/// Before each message: a byte that says whether it is compressed, and its length in four.
constexpr std::size_t kFramePrefixBytes = 5;
constexpr std::string_view kGrpcUnimplemented = "12";
constexpr std::size_t kLongestRefusal = 300;
/// KubeVirt's memBalloonStatsPeriod is 10 s unless it is set. At 0, QEMU keeps what the guest said as it
/// booted.
constexpr std::int64_t kLongestStatisticsPeriod = 60;
constexpr manifest::ParseOptions kReplyLimits{.mostValues = 50'000, .mostTextBytes = kLongestLauncherReply};
/// 1 EiB, so that sums of a few such sizes cannot overflow.
constexpr std::int64_t kMostKibibytes = std::int64_t{1} << 50U;

std::string framed(std::string_view message) {
  std::string body(1, '\0');
  for (const unsigned shift : {24U, 16U, 8U, 0U}) body += static_cast<char>(message.size() >> shift);
  return body += message;
}

/// A VMIRequest, whose field 1 is a message whose field 1 is the VMI in JSON.
template <typename Members>
std::string vmiRequest(std::string_view ns, std::string_view vm, const Members& writeMembers) {
  std::string vmi;
  JsonWriter json(vmi);
  json.beginObject().key("metadata").beginObject().member("name", vm).member("namespace", ns).endObject();
  writeMembers(json);
  json.endObject();

  std::string inner;
  protozero::pbf_writer(inner).add_bytes(1, vmi);
  std::string message;
  protozero::pbf_writer(message).add_message(1, inner);
  return message;
}

JsonWriter& beginDomainPart(JsonWriter& json, std::string_view part) {
  return json.key("spec").beginObject().key("domain").beginObject().key(part).beginObject();
}

std::string memoryRequest(std::string_view ns, std::string_view vm, const resize::SetMemory& memory) {
  const auto quantity = [](Bytes bytes) { return std::to_string(bytes.count()); };
  return vmiRequest(ns, vm, [&](JsonWriter& json) {
    beginDomainPart(json, "memory").member("guest", quantity(memory.guest));
    json.member("maxGuest", quantity(memory.maxGuest)).endObject().endObject().endObject();
    json.key("status").beginObject().key("memory").beginObject();
    json.member("guestAtBoot", quantity(memory.boot)).endObject().endObject();
  });
}

std::string cpuRequest(std::string_view ns, std::string_view vm, const resize::SetCpus& cpus) {
  return vmiRequest(ns, vm, [&](JsonWriter& json) {
    beginDomainPart(json, "cpu").member("sockets", cpus.sockets).member("cores", cpus.cores);
    json.member("threads", cpus.threads).endObject().endObject().endObject();
  });
}

/// Field 1 says whether the call succeeded, and field 2 why not.
std::optional<std::string> refusalIn(protozero::pbf_reader outcome) {
  bool succeeded = false;
  std::string why;
  while (outcome.next()) {
    if (outcome.tag() == 1 && outcome.has_wire_type(protozero::pbf_wire_type::varint)) {
      succeeded = outcome.get_uint64() != 0;
    } else if (outcome.tag() == 2 && outcome.has_wire_type(protozero::pbf_wire_type::length_delimited)) {
      why = printable(outcome.get_string().substr(0, kLongestRefusal));
    } else {
      outcome.skip();
    }
  }
  if (succeeded) return std::nullopt;
  return why.empty() ? "it gave no reason" : why;
}

/// The reply to a change is an outcome itself. That to a question holds one in field 1, and JSON in field 2.
LauncherReply decodeReply(const protozero::pbf_reader& message) {
  constexpr auto kNested = protozero::pbf_wire_type::length_delimited;
  protozero::pbf_reader outcome = message;
  if (!outcome.next(1, kNested)) return {.refusal = refusalIn(message)};
  protozero::pbf_reader json = message;
  return {refusalIn(outcome.get_message()), json.next(2, kNested) ? json.get_string() : ""};
}

Bytes kibibytesIn(const Field& count) { return 1_Ki * count.count(kMostKibibytes).value_or(0); }

/// libvirt reports every size in KiB.
Bytes domainSize(const Field& size) {
  if (size["Unit"].text() != "KiB") size.reject("not a size in KiB");
  return kibibytesIn(size.required("Value"));
}

resize::Domain domainIn(const Field& root) {
  const Field spec = root.required("Spec");
  const std::string_view state = root["Status"]["Status"].text();
  resize::Domain domain{.instanceUid = spec["Metadata"]["KubeVirt"]["UID"].string(),
                        .active = state == "Running" || state == "Paused"};

  // Not CurrentMemory, which counts the plugged part twice after a hard reset.
  domain.boot = domain.requested = domain.current = domainSize(spec.required("Memory"));
  if (const Field device = spec["Devices"]["Memory"]["Target"]; device.present()) {
    domain.boot -= domainSize(device.required("Size"));
    domain.requested = domain.boot + domainSize(device.required("Requested"));
    const bool plugged = device["Current"]["Value"].count(kMostKibibytes).value_or(0) > 0;
    domain.current =
        domain.boot + (plugged ? domainSize(device["Current"]) : Bytes());  // else it has no unit
  }
  if (domain.boot <= Bytes()) spec["Memory"].reject("leaves nothing to boot with");
  if (spec["MaxMemory"].present()) domain.maxGuest = domainSize(spec["MaxMemory"]);

  const std::int64_t period = spec["Devices"]["Ballooning"]["Stats"]["Period"].count().value_or(0);
  domain.asksForUse = period > 0 && period <= kLongestStatisticsPeriod;

  domain.vcpus = domain.maxVcpus = spec.required("VCPU").required("CPUs").count().value_or(0);
  if (const Field::Range vcpus = spec["VCPUs"]["VCPU"].items(); !vcpus.empty()) {
    domain.vcpus = 0;
    for (const Field vcpu : vcpus) domain.vcpus += vcpu["Enabled"].text() == "yes" ? 1 : 0;
  }
  return domain;
}

std::optional<resize::GuestStatistics> statisticsIn(const Field& root) {
  constexpr std::int64_t kMostCounted = std::int64_t{1} << 62U;
  const Field memory = root["Memory"];
  if (!memory["AvailableSet"].isTrue() || !memory["UsableSet"].isTrue()) return std::nullopt;
  resize::GuestStatistics statistics{.total = kibibytesIn(memory["Available"]),
                                     .pageFaults = memory["MinorFault"].count(INT64_MAX).value_or(0)};
  statistics.used = statistics.total - kibibytesIn(memory["Usable"]);
  for (const Field vcpu : root["Vcpu"].items()) {
    if (!vcpu["TimeSet"].isTrue()) continue;
    const std::int64_t before = statistics.vcpuTime.value_or(std::chrono::nanoseconds()).count();
    statistics.vcpuTime.emplace(
        std::min(before + vcpu["Time"].count(kMostCounted - 1).value_or(0), kMostCounted));
  }
  return statistics.used > Bytes() ? std::optional(statistics) : std::nullopt;
}

}  // namespace

LauncherRequest::LauncherRequest(std::string_view method, std::string_view message)
    : method_(method), body_(framed(message)) {}

LauncherRequest::LauncherRequest(std::string_view ns, std::string_view vm, const resize::SetMemory& memory)
    : LauncherRequest("SyncVirtualMachineMemory", memoryRequest(ns, vm, memory)) {}

LauncherRequest::LauncherRequest(std::string_view ns, std::string_view vm, const resize::SetCpus& cpus)
    : LauncherRequest("SyncVirtualMachineCPUs", cpuRequest(ns, vm, cpus)) {}

LauncherRequest LauncherRequest::domain() { return {"GetDomain", ""}; }

LauncherRequest LauncherRequest::statistics() { return {"GetDomainStats", ""}; }

void GrpcStatus::note(std::string_view headerLine) {
  const std::string_view name = takeUntil(headerLine, ':');
  const auto value = [&] { return printable(trimmed(headerLine).substr(0, kLongestRefusal)); };
  if (name == "grpc-status") code_ = value();
  if (name == "grpc-message") message_ = value();
}

Result<void> GrpcStatus::check(std::string_view method) const {
  if (code_ == "0") return {};
  if (code_ == kGrpcUnimplemented) return fail("the launcher does not serve {}", method);
  return fail("the launcher ended {} with gRPC status {}{}{}", method, code_, message_.empty() ? "" : ": ",
              message_);
}

Result<LauncherReply> readLauncherReply(std::string_view body) {
  const std::string_view message = body.substr(std::min(kFramePrefixBytes, body.size()));
  if (body != framed(message)) return fail("the launcher's reply is not one gRPC message");
  try {
    return decodeReply({message.data(), message.size()});
  } catch (const protozero::exception&) {
    return fail("the launcher's reply is not a protocol buffer");
  }
}

Result<resize::Domain> readDomain(std::string_view json) {
  if (json.empty()) return resize::Domain{};
  return manifest::parseJson(json, kReplyLimits)
      .and_then([](const manifest::Document& parsed) { return api::readWith(domainIn, parsed.root()); })
      .map_error([](const Error& error) {
        return Error{"the launcher's domain: " + printable(error.message.substr(0, kLongestRefusal))};
      });
}

std::optional<resize::GuestStatistics> readGuestStatistics(std::string_view json) {
  const Result<manifest::Document> parsed = manifest::parseJson(json, kReplyLimits);
  return parsed ? api::readWith(statisticsIn, parsed->root()).value_or(std::nullopt) : std::nullopt;
}

}  // namespace vmfit::launcher
