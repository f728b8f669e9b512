#pragma once

#include <memory>
#include <string>
#include <type_traits>

#include <curl/curl.h>

// Owners of libcurl's objects.
namespace vmfit::kube::curl {

template <typename T, auto Free>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(Free), Free>>;

using Easy = Owned<CURL, &curl_easy_cleanup>;
using Multi = Owned<CURLM, &curl_multi_cleanup>;
using Url = Owned<CURLU, &curl_url_cleanup>;
using Text = Owned<char, &curl_free>;
using Lines = Owned<curl_slist, &curl_slist_free_all>;

inline void append(Lines& lines, const std::string& line) {
  lines.reset(curl_slist_append(lines.release(), line.c_str()));
}

}  // namespace vmfit::kube::curl
