#pragma once

#include <curl/curl.h>

#include "core/base/result.h"

namespace vmfit::kube {

/// libcurl is loaded at the first request. It brings some thirty other libraries with it, and loading
/// those took longer than all the rest of a command that only reads files.
Result<void> loadLibcurl();

void* libcurlSymbol(const char* name);

}  // namespace vmfit::kube

/// A function of libcurl, with its declared type. Only after `loadLibcurl` has succeeded.
#define LIBCURL(function)                                                               \
  ([] {                                                                                 \
    static auto* const resolved =                                                       \
        reinterpret_cast<decltype(&(function))>(vmfit::kube::libcurlSymbol(#function)); \
    return resolved;                                                                    \
  }())
