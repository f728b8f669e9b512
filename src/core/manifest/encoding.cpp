#include "core/manifest/encoding.h"

#include <array>

#include "core/base/text.h"

namespace vmfit::manifest {
namespace {

constexpr std::uint32_t kReplacement = 0xfffd;
constexpr std::size_t kBytesToDetect = 4;

void appendUtf8(std::string& text, std::uint32_t c) {
  constexpr std::array<std::uint32_t, 4> kLeads{0, 0xc0, 0xe0, 0xf0};
  std::uint32_t following = (c >= 0x80 ? 1U : 0U) + (c >= 0x800 ? 1U : 0U) + (c >= 0x10000 ? 1U : 0U);
  text += static_cast<char>(kLeads.at(following) | c >> (6 * following));
  while (following-- > 0) text += static_cast<char>(0x80U | (c >> (6 * following) & 0x3fU));
}

bool isHighSurrogate(std::uint32_t unit) { return unit >= 0xd800 && unit < 0xdc00; }
bool isLowSurrogate(std::uint32_t unit) { return unit >= 0xdc00 && unit < 0xe000; }

}  // namespace

Result<bool> Decoder::appendTo(std::string& text) {
  std::array<char, std::size_t{64} << 10U> chunk;  // NOLINT(cppcoreguidelines-init-variables)
  const auto size = read_(chunk);
  if (!size) return fail(size.error());
  const bool atEnd = *size == 0;
  undecoded_.append(chunk.data(), *size);
  if (encoding_ == Encoding::Unknown) {
    if (undecoded_.size() < kBytesToDetect && !atEnd) return true;
    if (const auto detected = detect(); !detected) return fail(detected.error());
  }
  const std::size_t start = text.size();
  if (encoding_ == Encoding::Utf8) {
    text += undecoded_;
    undecoded_.clear();
  } else {
    convertUtf16(text, atEnd);
  }
  unifyLineEnds(text, start);
  return !atEnd;
}

void Decoder::unifyLineEnds(std::string& text, std::size_t from) {
  if (!afterReturn_ && text.find('\r', from) == std::string::npos) return;
  std::size_t kept = from;
  for (const char c : std::string_view(text).substr(from)) {
    if (c != '\n' || !afterReturn_) text[kept++] = c == '\r' ? '\n' : c;
    afterReturn_ = c == '\r';
  }
  text.resize(kept);
}

Result<void> Decoder::detect() {
  encoding_ = Encoding::Utf8;
  if (undecoded_.starts_with("\xff\xfe")) encoding_ = Encoding::Utf16Little;
  if (undecoded_.starts_with("\xfe\xff")) encoding_ = Encoding::Utf16Big;
  const auto start = std::string_view(undecoded_).substr(0, kBytesToDetect);
  const std::string_view nul("\0\0", encoding_ == Encoding::Utf8 ? 1 : 2);
  if (start.find(nul) == std::string_view::npos) return {};
  return fail(Error{"this is not text in UTF-8, or in UTF-16 with a byte order mark", 1});
}

void Decoder::convertUtf16(std::string& text, bool atEnd) {
  const auto unitAt = [this](std::size_t at) {
    const std::uint32_t first = static_cast<unsigned char>(undecoded_[at]);
    const std::uint32_t second = static_cast<unsigned char>(undecoded_[at + 1]);
    return encoding_ == Encoding::Utf16Big ? first << 8U | second : second << 8U | first;
  };
  std::size_t at = 0;
  for (; at + (atEnd ? 2 : 4) <= undecoded_.size(); at += 2) {
    std::uint32_t c = unitAt(at);
    if (isHighSurrogate(c) && at + 4 <= undecoded_.size() && isLowSurrogate(unitAt(at + 2))) {
      at += 2;
      c = 0x10000 + ((c - 0xd800) << 10U) + (unitAt(at) - 0xdc00);
    }
    appendUtf8(text, isHighSurrogate(c) || isLowSurrogate(c) ? kReplacement : c);
  }
  undecoded_.erase(0, at);
  if (atEnd && !undecoded_.empty()) appendUtf8(text, kReplacement);
}

std::string repairedUtf8(std::string_view text) {
  std::string repaired;
  repaired.reserve(text.size());
  while (!text.empty()) {
    const auto character = decodeUtf8(text);
    appendUtf8(repaired, character ? character->value : kReplacement);
    text.remove_prefix(character ? character->size : 1);
  }
  return repaired;
}

}  // namespace vmfit::manifest
