#include "io/daemon/footprint.h"

#include <span>

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

namespace vmfit::daemon {
namespace {

int releaseReadOnlySegments(dl_phdr_info* object, std::size_t /*size*/, void* /*context*/) {
  const auto page = static_cast<ElfW(Addr)>(sysconf(_SC_PAGESIZE));
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    // Whole pages only: one at either end could be shared with a segment that has been written to.
    const ElfW(Addr) start = object->dlpi_addr + segment.p_vaddr;
    const ElfW(Addr) first = (start + page - 1) / page * page;
    const ElfW(Addr) end = (start + segment.p_filesz) / page * page;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader reports addresses as integers
    if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
  }
  return 0;
}

}  // namespace

void keepHeapSmall() {
  mallopt(M_ARENA_MAX, 1);               // NOLINT(concurrency-mt-unsafe): no thread has started
  mallopt(M_MMAP_THRESHOLD, 256 << 10);  // NOLINT(concurrency-mt-unsafe)
}

void trimHeap() { malloc_trim(0); }

void releaseStartupPages() { dl_iterate_phdr(releaseReadOnlySegments, nullptr); }

}  // namespace vmfit::daemon
