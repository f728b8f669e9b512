#pragma once

// For processes that run for long and should stay small.
namespace vmfit::daemon {

/// By default glibc gives each of many mostly idle threads a heap, and keeps what a large list once
/// needed. Call this before the first thread.
void keepHeapSmall();

/// Gives freed memory back to the kernel.
void trimHeap();

}  // namespace vmfit::daemon
