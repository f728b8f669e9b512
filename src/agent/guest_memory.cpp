#include "agent/guest_memory.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include <unistd.h>

namespace vmfit::agent {
namespace {

/// QEMU's list is under 100Ki, and its own address space under 2Gi. Beyond these the reading is unknown,
/// so that no process can make the agent work for long.
constexpr std::size_t kLongestMaps = 1U << 20U;
constexpr Bytes kMostToWalk = 16_Gi;
/// Where no block has the size that is expected: Kata plugs memory in multiples of this.
constexpr Bytes kSmallestGuessedBlock = 128_Mi;

/// A walk is used again while the process's anonymous memory stays this near to what it was then.
constexpr Bytes kMostDrift = 1_Mi;

struct Mapping {
  Bytes start;
  Bytes end;
  bool writable = false;
  bool executable = false;
  bool shared = false;
  bool device = false;
  bool guest = false;

  Bytes size() const { return end - start; }
  bool couldBeGuest() const { return writable && !executable && !device && !guest; }
};

/// The readable mappings in a maps file.
std::vector<Mapping> parseMaps(std::string_view text) {
  std::vector<Mapping> mappings;
  while (!text.empty()) {
    std::string_view line = takeUntil(text, '\n');
    const auto start = numberIn(takeUntil(line, '-'), 16);
    const auto end = numberIn(takeWord(line), 16);
    const std::string_view mode = takeWord(line);
    if (!start || !end || *end <= *start || mode.size() != 4 || mode[0] != 'r') continue;
    mappings.push_back({.start = Bytes(*start),
                        .end = Bytes(*end),
                        .writable = mode[1] == 'w',
                        .executable = mode[2] == 'x',
                        .shared = mode[3] == 's',
                        .device = line.find("vfio") != std::string_view::npos});
  }
  return mappings;
}

/// Marks a block of exactly this size, which may be split over neighbouring mappings.
bool markBlock(std::span<Mapping> mappings, Bytes size) {
  for (std::size_t first = 0; first < mappings.size(); ++first) {
    // QEMU aligns guest RAM, for huge pages. That tells it from an allocation of the same size.
    if (!mappings[first].start.isMultipleOf(1_Mi)) continue;
    Bytes end = mappings[first].start;
    std::size_t last = first;
    while (last < mappings.size() && mappings[last].couldBeGuest() && mappings[last].start == end &&
           end - mappings[first].start < size) {
      end = mappings[last++].end;
    }
    if (last == first || end - mappings[first].start != size) continue;
    for (Mapping& part : mappings.subspan(first, last - first)) part.guest = true;
    return true;
  }
  return false;
}

/// For NUMA cells and DIMMs: large aligned blocks, the largest first, as far as the guest could have them.
void markLikelyBlocks(std::span<Mapping> mappings, Bytes room) {
  std::vector<Mapping*> likely;
  for (Mapping& mapping : mappings) {
    if (mapping.couldBeGuest() && mapping.size() >= kSmallestGuessedBlock &&
        mapping.start.isMultipleOf(1_Mi) && mapping.end.isMultipleOf(1_Mi)) {
      likely.push_back(&mapping);
    }
  }
  std::ranges::stable_sort(likely, std::greater(), &Mapping::size);
  for (Mapping* mapping : likely) {
    mapping->guest = mapping->size() <= room;
    if (mapping->guest) room -= mapping->size();
  }
}

void markGuest(std::span<Mapping> mappings, const GuestSize& guest) {
  const Bytes boot = guest.boot.roundedUp(1_Mi);  // as libvirt does
  const Bytes pluggable = std::max(guest.most.roundedUp(1_Mi) - boot, Bytes());
  if (!markBlock(mappings, boot)) {
    markLikelyBlocks(mappings, boot + pluggable);
  } else if (!markBlock(mappings, pluggable) && guest.now > guest.boot) {
    markLikelyBlocks(mappings, pluggable);
  }
}

/// The resident anonymous memory in a range. The kernel drops mmap_lock after every 512 entries of pagemap.
std::optional<Bytes> anonymousIn(const Descriptor& pagemap, Bytes start, Bytes end) {
  // Linux's Documentation/admin-guide/mm/pagemap.rst. Being exclusive leaves out the zero page.
  constexpr std::uint64_t kPresent = 1ULL << 63U;
  constexpr std::uint64_t kFileOrShared = 1ULL << 61U;
  constexpr std::uint64_t kExclusive = 1ULL << 56U;
  static const Bytes kPageSize(::sysconf(_SC_PAGESIZE));

  std::array<std::uint64_t, 4096> buffer;
  std::int64_t found = 0;
  for (std::int64_t page = start / kPageSize; page < end / kPageSize;) {
    const auto entries =
        std::span(buffer).first(std::min(buffer.size(), static_cast<std::size_t>(end / kPageSize - page)));
    const ssize_t size = ::pread(pagemap.number(), entries.data(), entries.size_bytes(), page * 8);
    if (size != static_cast<ssize_t>(entries.size_bytes())) return std::nullopt;
    found += std::ranges::count_if(entries, [](std::uint64_t entry) {
      return (entry & (kPresent | kFileOrShared | kExclusive)) == (kPresent | kExclusive);
    });
    page += std::ssize(entries);
  }
  return kPageSize * found;
}

/// The anonymous memory that is not the guest's.
std::optional<Bytes> ownMemory(const Process& process, std::span<const Mapping> mappings) {
  std::vector<Mapping> ranges;
  Bytes total;
  for (const Mapping& mapping : mappings) {
    const bool programText = mapping.executable && !mapping.writable;
    if (mapping.guest || mapping.shared || programText) continue;
    total += mapping.size();
    if (!ranges.empty() && ranges.back().end == mapping.start) {
      ranges.back().end = mapping.end;
    } else {
      ranges.push_back(mapping);
    }
  }
  if (total > kMostToWalk) return std::nullopt;

  const Descriptor pagemap = process.files().file("pagemap");
  Bytes own;
  for (const Mapping& range : ranges) {
    const std::optional<Bytes> found = anonymousIn(pagemap, range.start, range.end);
    if (!found) return std::nullopt;
    own += *found;
  }
  return own;
}

std::optional<Bytes> sizeAfter(std::string_view status, std::string_view key) {
  const std::optional<std::int64_t> kibibytes = numberAfter(status, key);
  return kibibytes ? std::optional(1_Ki * *kibibytes) : std::nullopt;
}

std::optional<Walk> walk(const Process& hypervisor, const GuestSize& guest) {
  std::vector<Mapping> mappings = parseMaps(hypervisor.files().read("maps", kLongestMaps).value_or(""));
  markGuest(mappings, guest);
  Walk found{.pid = hypervisor.pid(), .guest = guest};
  for (const Mapping& mapping : mappings) {
    if (mapping.guest) (mapping.shared ? found.sharedSize : found.privateSize) += mapping.size();
  }
  if ((found.privateSize + found.sharedSize).isZero()) return std::nullopt;
  const std::optional<Bytes> own = found.privateSize.isZero() ? Bytes() : ownMemory(hypervisor, mappings);
  if (!own) return std::nullopt;
  found.own = *own;
  return found;
}

bool stillHolds(const Walk& last, const Process& hypervisor, const GuestSize& guest,
                std::string_view status) {
  const std::optional<Bytes> anonymous = sizeAfter(status, "RssAnon:");
  return last.pid == hypervisor.pid() && last.guest == guest && anonymous &&
         *anonymous <= last.anonymous + kMostDrift && last.anonymous <= *anonymous + kMostDrift;
}

}  // namespace

std::optional<GuestMemory> guestMemoryOf(const Process& hypervisor, const GuestSize& guest,
                                         std::optional<Walk>* last) {
  std::string status = last && *last ? hypervisor.files().read("status").value_or("") : "";
  const bool reuses = last && *last && stillHolds(**last, hypervisor, guest, status);
  std::optional<Walk> found = reuses ? *last : walk(hypervisor, guest);
  if (!reuses) status = hypervisor.files().read("status").value_or("");
  const std::optional<Bytes> anonymous = sizeAfter(status, "RssAnon:");
  const std::optional<Bytes> shared = sizeAfter(status, "RssShmem:");
  if (!found || !anonymous || !shared) return std::nullopt;
  if (!reuses) found->anonymous = *anonymous;
  if (last) *last = found;
  return GuestMemory{
      .resident = std::clamp(*anonymous - found->own, Bytes(), found->privateSize) +
                  std::min(*shared, found->sharedSize),
      .huge = sizeAfter(status, "HugetlbPages:").value_or(Bytes()),  // absent from kernels without them
      .shared = std::min(*shared, found->sharedSize)};
}

std::optional<Bytes> lockedMemoryOf(const Process& process) {
  const std::string status = process.files().read("status").value_or("");
  const std::optional<Bytes> locked = sizeAfter(status, "VmLck:");
  const std::optional<Bytes> pinned = sizeAfter(status, "VmPin:");
  if (!locked || !pinned) return std::nullopt;
  // Each is held to the limit on its own: VFIO counts in the first, vDPA in the second.
  return std::max(*locked, *pinned);
}

}  // namespace vmfit::agent
