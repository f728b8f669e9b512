#include "io/daemon/footprint.h"

#include <malloc.h>

namespace vmfit::daemon {

void keepHeapSmall() {
  mallopt(M_ARENA_MAX, 1);               // NOLINT(concurrency-mt-unsafe): no thread has started
  mallopt(M_MMAP_THRESHOLD, 256 << 10);  // NOLINT(concurrency-mt-unsafe)
}

void trimHeap() { malloc_trim(0); }

}  // namespace vmfit::daemon
