#pragma once

#include <cstddef>
#include <string_view>

// One line on standard error that says how far long work has come. It appears only on a terminal, and only
// after half a second in which nothing else has. It is drawn when work advances and never by a timer, so it
// cannot overwrite a credential plugin's prompt.
namespace vmfit::console {

/// "Reading: 1200 objects", or with a total "Checking: 1200 of 10000 (12%)". Cheap enough for every item.
void showProgress(std::string_view doing, std::size_t done, std::size_t total = 0);

/// Takes the line away, before `text` goes to this descriptor.
void clearProgress(int descriptor, std::string_view text);

}  // namespace vmfit::console
