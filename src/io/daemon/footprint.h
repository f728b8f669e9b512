#pragma once

// For processes that run for long and should stay small.
namespace vmfit::daemon {

/// By default glibc gives each of many mostly idle threads a heap, and keeps what a large list once
/// needed. Call this before the first thread.
void keepHeapSmall();

/// Gives freed memory back to the kernel.
void trimHeap();

/// Unmaps the program's and its libraries' read-only pages. Those that are used again come back from the
/// page cache; the many that only ran at start-up, as for protocols of libcurl that we never speak, do not.
void releaseStartupPages();

}  // namespace vmfit::daemon
