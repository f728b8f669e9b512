#include "io/kube/libcurl.h"

#include <dlfcn.h>

namespace vmfit::kube {
namespace {

constexpr const char* kLibrary = "libcurl.so.4";

void* library() {
  static void* const handle = dlopen(kLibrary, RTLD_LAZY);
  return handle;
}

}  // namespace

void* libcurlSymbol(const char* name) { return dlsym(library(), name); }

Result<void> loadLibcurl() {
  // The newest of the functions that vmfit calls.
  static const bool usable = library() != nullptr && libcurlSymbol("curl_multi_wakeup") != nullptr &&
                             LIBCURL(curl_global_init)(CURL_GLOBAL_DEFAULT) == CURLE_OK;
  if (!usable)
    return fail("talking to a cluster needs {}, version 7.77 or later, which cannot be loaded", kLibrary);
  return {};
}

}  // namespace vmfit::kube
