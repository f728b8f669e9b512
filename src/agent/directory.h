#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace vmfit::agent {

/// An open file, closed with its owner.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  bool isOpen() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_;
};

/// An open directory of the kernel's. It stays the same cgroup or process whatever later takes its name,
/// and once that is gone every read is empty. Names are single entries, and links are never followed.
class Directory {
 public:
  /// For a path that the administrator gave, which may go through links.
  static std::optional<Directory> open(const std::string& path);

  std::optional<Directory> child(std::string_view name) const;
  std::vector<std::string> childNames() const;
  Descriptor file(std::string_view name) const;
  /// A handle to connect through. Not open unless the entry is a socket.
  Descriptor socket(std::string_view name) const;
  /// In /proc/PID: the root folder as that process sees it. This link is the kernel's, and the only one
  /// followed.
  std::optional<Directory> processRoot() const;
  /// Nothing if the file cannot be read, or is longer than `most`.
  std::optional<std::string> read(std::string_view name, std::size_t most = std::size_t{64} * 1024) const;

 private:
  explicit Directory(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}
  Descriptor entry(std::string_view name, int flags) const;

  Descriptor descriptor_;
};

// The kernel's files are lines of words.

/// Removes and returns what comes before the first `separator`, or all the rest.
std::string_view takeUntil(std::string_view& text, char separator);
/// Removes and returns the first word.
std::string_view takeWord(std::string_view& text);
/// Nothing unless the whole word is a number that is not negative.
std::optional<std::int64_t> numberIn(std::string_view word, int base = 10);
/// The rest of the first line that starts with `key` and a blank.
std::optional<std::string_view> lineAfter(std::string_view text, std::string_view key);
/// The number that follows `key`, as in "oom_kill 3" and "VmLck:  12 kB".
std::optional<std::int64_t> numberAfter(std::string_view text, std::string_view key);

}  // namespace vmfit::agent
