#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/text.h"
#include "io/launcher/protocol.h"
#include "json_mutator.h"
#include "require.h"

namespace {

using vmfit::Bytes;
using vmfit::fuzz::require;
namespace launcher = vmfit::launcher;

void requireReason(const std::string& message) {
  require(!message.empty() && message.size() < 4096, "a reason is short");
  require(vmfit::printable(message) == message, "a reason is safe to print");
}

void readJson(std::string_view json) {
  const auto statistics = launcher::readGuestStatistics(json);
  require(!statistics || statistics->used > Bytes(), "a guest uses something");
  const auto domain = launcher::readDomain(json);
  if (!domain) {
    requireReason(domain.error().message);
  } else if (!json.empty()) {
    require(domain->boot > Bytes(), "a domain has memory");
    require(domain->current >= domain->boot && domain->requested >= domain->boot, "boot memory stays");
    require(domain->vcpus >= 0, "a count is not negative");
  }
}

void readTrailers(std::string_view text) {
  launcher::GrpcStatus status;
  while (!text.empty()) status.note(vmfit::takeUntil(text, '\n'));
  if (const auto ended = status.check("GetDomain"); !ended) requireReason(ended.error().message);
}

void readBody(std::string_view body) {
  const auto reply = launcher::readLauncherReply(body);
  if (!reply) {
    requireReason(reply.error().message);
    return;
  }
  if (reply->refusal) requireReason(*reply->refusal);
  readJson(reply->json);
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  return vmfit::fuzz::JsonMutator(seed).mutate(data, size, most);
}

// The input is taken for a whole body, for the message in one, for the JSON in that, and for trailers.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  std::string body(1, '\0');
  for (const unsigned shift : {24U, 16U, 8U, 0U}) body += static_cast<char>(size >> shift);
  readBody(input);
  readBody(body.append(input));
  readJson(input);
  readTrailers(input);
  return 0;
}
