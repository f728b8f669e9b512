#include "io/kube/encoding.h"

#include <algorithm>
#include <new>
#include <utility>

#include <openssl/evp.h>

#include "core/base/text.h"
#include "core/base/timestamp.h"
#include "io/kube/curl.h"

namespace vmfit::kube {

using std::chrono::seconds;

std::string toBase64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
  return text;
}

Result<std::string> fromBase64(std::string_view text) {
  std::string compact(trimmed(text));
  std::erase_if(compact, [](char c) { return c == '\n' || c == '\r'; });
  const std::size_t padding = compact.size() - std::min(compact.find('='), compact.size());
  if (compact.size() % 4 != 0 || padding > 2 || (padding > 0 && compact.back() != '='))
    return fail("not valid base64");

  std::string bytes(compact.size() / 4 * 3, '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(compact.data()),
                                   static_cast<int>(compact.size()));
  if (std::cmp_not_equal(size, bytes.size())) return fail("not valid base64");
  bytes.resize(bytes.size() - padding);
  return bytes;
}

std::string percentEncoded(std::string_view text) {
  if (text.empty()) return "";  // for libcurl, a length of 0 means a C string
  const curl::Text encoded(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())));
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

std::string toTimestamp(Time time) { return formatTimestamp(std::chrono::floor<seconds>(time)); }

std::string toMicroTimestamp(Time time) {
  const auto fraction =
      std::chrono::floor<std::chrono::microseconds>(time - std::chrono::floor<seconds>(time));
  std::string text = toTimestamp(time);
  return text.insert(text.size() - 1, fmt::format(".{:06}", fraction.count()));
}

Time fromUnixSeconds(std::int64_t count) {
  constexpr std::int64_t kFarthest = std::chrono::floor<seconds>(Time::duration::max()).count() / 2;
  return Time(seconds(std::clamp(count, -kFarthest, kFarthest)));
}

Result<Time> fromTimestamp(std::string_view text) {
  const std::optional<Timestamp> time = parseTimestamp(text);
  if (!time) return fail("\"{}\" is not an RFC 3339 time", printable(text));
  return fromUnixSeconds(time->time_since_epoch().count());
}

}  // namespace vmfit::kube
