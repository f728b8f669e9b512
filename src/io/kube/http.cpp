#include "io/kube/http.h"

#include <algorithm>
#include <array>
#include <exception>

#include "core/base/text.h"
#include "io/kube/curl.h"

namespace vmfit::kube {
namespace {

using Clock = std::chrono::steady_clock;

constexpr long kConnectSeconds = 10;
/// A peer that has vanished is noticed after about this many seconds, plus nine probes a second apart.
constexpr long kKeepAliveSeconds = 10;
/// Connections that a burst of requests has left over are closed by the first request after this.
constexpr std::chrono::seconds kLongestSpare{15};

std::string partOf(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url, part, &text, flags);
  const curl::Text owner(text);
  return text ? text : "";
}

/// The text of `Warning: 299 - "text"`, the one form that the API server sends.
std::optional<std::string> warningIn(std::string_view header) {
  constexpr std::string_view kStart = "warning: 299 ";
  const std::size_t quote = header.find('"');
  if (lowercase(header.substr(0, kStart.size())) != kStart || quote == std::string_view::npos)
    return std::nullopt;
  std::string text;
  for (std::size_t i = quote + 1; i < header.size() && header[i] != '"'; ++i) {
    if (header[i] == '\\' && i + 1 < header.size()) ++i;
    text += header[i];
  }
  return printable(text);
}

HttpFailure::Kind causeOf(CURLcode code) {
  const bool broken = code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR || code == CURLE_GOT_NOTHING ||
                      code == CURLE_PARTIAL_FILE;
  return broken ? HttpFailure::Kind::Broken : HttpFailure::Kind::Other;
}

/// One request and its response. libcurl keeps pointers into this.
class Exchange {
 public:
  Exchange(const Cluster& cluster, const HttpRequest& request, const Credentials& credentials)
      : request_(request) {
    address(cluster);
    secure(cluster, credentials);
    for (const auto& [name, value] : request.headers) curl::append(headers_, name + ": " + printable(value));
    if (!credentials.token.empty())
      curl::append(headers_, "Authorization: Bearer " + printable(credentials.token));
    curl::append(headers_, "Expect:");
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (!request.body.empty()) {
      set(CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body.size()));
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size is set above
      set(CURLOPT_POSTFIELDS, request.body.data());
    }
    if (!request.watch) set(CURLOPT_ACCEPT_ENCODING, "gzip");

    // One request at a time on a connection: giving a request up closes it, so a dead one is never reused.
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout.count()));
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_TCP_KEEPIDLE, kKeepAliveSeconds);
    set(CURLOPT_TCP_KEEPINTVL, 1L);
    set(CURLOPT_ERRORBUFFER, errorText_.data());
    set(CURLOPT_HEADERFUNCTION, &Exchange::onHeader);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &Exchange::onBody);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  }
  Exchange(const Exchange&) = delete;

  CURL* handle() const { return easy_.get(); }

  /// Until the server has been silent for too long.
  Duration timeLeft() const {
    if (request_.silence == Duration::zero()) return Duration::max();
    return std::chrono::ceil<Duration>(lastHeard_ + request_.silence - Clock::now());
  }

  HttpOutcome finish(CURLcode code) {
    if (thrown_) std::rethrow_exception(thrown_);
    if (code == CURLE_ABORTED_BY_CALLBACK && timeLeft().count() <= 0)
      return tl::unexpected(HttpFailure{
          .message = fmt::format("timed out after {} milliseconds of silence", request_.silence.count())});
    if (response_.body.size() > kMostResponseBytes)
      return tl::unexpected(HttpFailure{HttpFailure::Kind::TooLarge,
                                        fmt::format("it is larger than {} MiB", kMostResponseBytes >> 20U)});
    if (code != CURLE_OK && !endedByCaller_)
      return tl::unexpected(HttpFailure{
          causeOf(code), printable(errorText_[0] != '\0' ? errorText_.data() : curl_easy_strerror(code))});
    curl_off_t seconds = 0;
    curl_easy_getinfo(handle(), CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > 0) response_.retryAfter = std::chrono::seconds(std::min<curl_off_t>(seconds, 3600));
    return std::move(response_);
  }

 private:
  void set(CURLoption option, auto value) { curl_easy_setopt(handle(), option, value); }

  void setPem(CURLoption option, const std::string& pem) {
    curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
    if (!pem.empty()) set(option, &blob);
  }

  void address(const Cluster& cluster) {
    std::string target = cluster.server + request_.path;
    const curl::Url url(curl_url());
    if (!cluster.tlsServerName.empty() &&
        curl_url_set(url.get(), CURLUPART_URL, target.c_str(), 0) == CURLUE_OK) {
      // libcurl checks the certificate against the URL's host, so that is where the name must go.
      const std::string authority =
          partOf(url.get(), CURLUPART_HOST) + ":" + partOf(url.get(), CURLUPART_PORT, CURLU_DEFAULT_PORT);
      curl::append(connectTo_, "::" + authority);
      curl::append(headers_, "Host: " + authority);
      set(CURLOPT_CONNECT_TO, connectTo_.get());
      curl_url_set(url.get(), CURLUPART_HOST, cluster.tlsServerName.c_str(), 0);
      target = partOf(url.get(), CURLUPART_URL);
    }
    set(CURLOPT_URL, target.c_str());

    std::string proxy = cluster.proxyUrl;
    // Go lets a SOCKS proxy resolve names, and never takes a proxy for loopback from the environment.
    if (proxy.starts_with("socks5://")) proxy.insert(std::string_view("socks5").size(), "h");
    if (!proxy.empty() || isLoopback(cluster.server)) {
      set(CURLOPT_PROXY, proxy.c_str());
      set(CURLOPT_NOPROXY, "");
    }
  }

  static bool isLoopback(const std::string& server) {
    const curl::Url url(curl_url());
    curl_url_set(url.get(), CURLUPART_URL, server.c_str(), 0);
    const std::string host = partOf(url.get(), CURLUPART_HOST);
    return host == "localhost" || host == "[::1]" ||
           (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
  }

  void secure(const Cluster& cluster, const Credentials& credentials) {
    set(CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
    if (cluster.insecureSkipTlsVerify) {
      set(CURLOPT_SSL_VERIFYPEER, 0L);
      set(CURLOPT_SSL_VERIFYHOST, 0L);
    }
    if (!cluster.authority.empty()) {  // it replaces the system's authorities
      set(CURLOPT_CAINFO, static_cast<const char*>(nullptr));
      set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    }
    setPem(CURLOPT_CAINFO_BLOB, credentials.authority);
    setPem(CURLOPT_SSLCERT_BLOB, credentials.certificate);
    setPem(CURLOPT_SSLKEY_BLOB, credentials.key);
  }

  bool streaming() const { return request_.stream && response_.status == 200; }

  bool pass(std::string_view piece) {
    try {
      endedByCaller_ = !request_.stream(piece);
    } catch (...) {  // it must not unwind through libcurl
      thrown_ = std::current_exception();
      endedByCaller_ = true;
    }
    lastHeard_ = Clock::now();
    return !endedByCaller_;
  }

  static std::size_t onHeader(char* data, std::size_t /*one*/, std::size_t size, void* context) {
    auto& self = *static_cast<Exchange*>(context);
    if (auto warning = warningIn({data, size})) self.response_.warnings.push_back(std::move(*warning));
    if (!trimmed({data, size}).empty()) return size;
    long status = 0;
    curl_easy_getinfo(self.handle(), CURLINFO_RESPONSE_CODE, &status);
    self.response_.status = static_cast<int>(status);
    return !self.streaming() || self.pass({}) ? size : 0;
  }

  static std::size_t onBody(char* data, std::size_t /*one*/, std::size_t size, void* context) {
    auto& self = *static_cast<Exchange*>(context);
    if (self.streaming()) return self.pass({data, size}) ? size : 0;
    self.response_.body.append(data, size);
    return self.response_.body.size() <= kMostResponseBytes ? size : 0;
  }

  const HttpRequest& request_;
  HttpResponse response_;
  bool endedByCaller_ = false;
  std::exception_ptr thrown_;
  Clock::time_point lastHeard_ = Clock::now();
  std::array<char, CURL_ERROR_SIZE> errorText_{};
  curl::Lines headers_;
  curl::Lines connectTo_;
  curl::Easy easy_{curl_easy_init()};
};

}  // namespace

/// A multi handle: it owns the open socket, and unlike an easy handle it can be woken from another thread.
class Http::Connection {
 public:
  Connection() { curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, 1L); }

  CURLcode perform(const Exchange& exchange, const std::stop_token& stop) {
    CURL* easy = exchange.handle();
    CURLM* multi = multi_.get();
    const std::stop_callback wake(stop, [multi] { curl_multi_wakeup(multi); });
    curl_multi_add_handle(multi, easy);
    int running = 1;
    while (!stop.stop_requested() && curl_multi_perform(multi, &running) == CURLM_OK && running > 0) {
      const Duration left = std::min<Duration>(exchange.timeLeft(), std::chrono::minutes(1));
      if (left.count() <= 0) break;
      curl_multi_poll(multi, nullptr, 0, static_cast<int>(left.count()), nullptr);
    }
    int queued = 0;
    const CURLMsg* done = curl_multi_info_read(multi, &queued);
    const CURLcode code = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi, easy);
    lastUsed_ = Clock::now();
    return code;
  }

  bool isLeftOver() const { return Clock::now() - lastUsed_ > kLongestSpare; }

 private:
  Clock::time_point lastUsed_;
  curl::Multi multi_{curl_multi_init()};
};

Http::Http(Cluster cluster) : cluster_(std::move(cluster)) { curl_global_init(CURL_GLOBAL_DEFAULT); }

Http::~Http() = default;

HttpOutcome Http::send(const HttpRequest& request, const Credentials& credentials,
                       const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(std::make_unique<Connection>());
  std::unique_ptr<Connection> connection = std::move(idle_.back());
  idle_.pop_back();
  std::erase_if(idle_, [](const auto& each) { return each->isLeftOver(); });
  lock.unlock();

  Exchange exchange(cluster_, request, credentials);
  HttpOutcome response = exchange.finish(connection->perform(exchange, stop));

  lock.lock();
  if (response)
    idle_.push_back(std::move(connection));
  else if (!stop.stop_requested())
    idle_.clear();  // what broke this connection has probably broken the others
  return response;
}

}  // namespace vmfit::kube
