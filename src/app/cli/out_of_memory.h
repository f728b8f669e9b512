#pragma once

namespace vmfit::cli {

/// From now on a failed allocation that nothing catches, on any thread, ends the program with a message and
/// the status `Failed`. So does a thread that cannot be started.
void exitWhenOutOfMemory();

}  // namespace vmfit::cli
