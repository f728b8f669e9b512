#include "io/launcher/call.h"

#include <sys/socket.h>

#include "io/kube/curl.h"
#include "io/linux/process.h"

namespace vmfit::launcher {
namespace {

linux::Descriptor socketUnder(const linux::Directory& root) {
  // In KubeVirt's image /var/run is a link to /run. In another it may be a folder.
  const std::optional<linux::Directory> var = root.child("var");
  std::optional<linux::Directory> folder = var ? var->child("run") : std::nullopt;
  if (!folder) folder = root.child("run");
  for (const char* name : {"kubevirt", "sockets"}) {
    if (folder) folder = folder->child(name);
  }
  return folder ? folder->socket("launcher-sock") : linux::Descriptor();
}

linux::Descriptor findLauncherSocket(const linux::Cgroup& compute, const linux::Directory& proc) {
  for (const pid_t pid : compute.processes()) {
    const std::optional<linux::Process> process = linux::Process::open(proc, pid);
    const std::optional<linux::Directory> root = process ? process->files().processRoot() : std::nullopt;
    // Listed again now that it is held, in case the PID had passed to another pod's.
    if (root && compute.holds(pid)) return socketUnder(*root);
  }
  return linux::Descriptor();
}

/// gRPC over libcurl, which keeps pointers into this. Each call has a connection of its own: libcurl 7.88
/// fails on a second one.
class LauncherCall {
 public:
  LauncherCall(const linux::Cgroup& compute, const std::stop_token& stop) : compute_(compute), stop_(stop) {}
  LauncherCall(const LauncherCall&) = delete;

  Result<std::string> send(const linux::Descriptor& socket, const LauncherRequest& request,
                           std::chrono::milliseconds timeLimit) {
    if (!set(CURLOPT_PREREQFUNCTION, &LauncherCall::onConnected))
      return fail("libcurl cannot check who serves the launcher's socket");
    set(CURLOPT_SOCKOPTFUNCTION, &LauncherCall::onSocket);
    set(CURLOPT_WRITEFUNCTION, &LauncherCall::onBody);
    set(CURLOPT_HEADERFUNCTION, &LauncherCall::onHeader);
    set(CURLOPT_XFERINFOFUNCTION, &LauncherCall::onProgress);
    for (const CURLoption context : {CURLOPT_PREREQDATA, CURLOPT_SOCKOPTDATA, CURLOPT_WRITEDATA,
                                     CURLOPT_HEADERDATA, CURLOPT_XFERINFODATA})
      set(context, this);
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(timeLimit.count()));

    // The very file that was checked, whatever has its name by now.
    set(CURLOPT_UNIX_SOCKET_PATH, fmt::format("/proc/self/fd/{}", socket.number()).c_str());
    set(CURLOPT_PROXY, "");
    set(CURLOPT_URL, fmt::format("http://localhost/kubevirt.cmd.v1.Cmd/{}", request.method()).c_str());
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE));
    kube::curl::append(headers_, "content-type: application/grpc");
    kube::curl::append(headers_, "te: trailers");
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body().size()));
    set(CURLOPT_POSTFIELDS, request.body().data());

    const CURLcode code = curl_easy_perform(easy_.get());
    if (objection_) return fail(*objection_);
    if (code != CURLE_OK) return fail("the launcher does not answer: {}", curl_easy_strerror(code));
    if (const Result<void> served = status_.check(request.method()); !served) return fail(served.error());
    return std::move(body_);
  }

 private:
  bool set(CURLoption option, auto value) { return curl_easy_setopt(easy_.get(), option, value) == CURLE_OK; }

  static int onSocket(void* context, curl_socket_t socket, curlsocktype /*purpose*/) {
    static_cast<LauncherCall*>(context)->connection_ = socket;
    return CURL_SOCKOPT_OK;
  }

  static int onConnected(void* context, char* /*host*/, char* /*ownHost*/, int /*port*/, int /*ownPort*/) {
    auto& self = *static_cast<LauncherCall*>(context);
    ucred peer{};
    socklen_t size = sizeof peer;
    if (::getsockopt(self.connection_, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        self.compute_.holds(peer.pid))
      return CURL_PREREQFUNC_OK;
    self.objection_ = Error{"the launcher's socket is served from outside the container compute"};
    return CURL_PREREQFUNC_ABORT;
  }

  static std::size_t onBody(char* data, std::size_t /*one*/, std::size_t size, void* context) {
    auto& self = *static_cast<LauncherCall*>(context);
    if (self.body_.size() + size > kLongestLauncherReply) {
      self.objection_ =
          Error{fmt::format("the launcher's reply is longer than {} KiB", kLongestLauncherReply >> 10U)};
      return 0;
    }
    self.body_.append(data, size);
    return size;
  }

  /// Trailers come here too.
  static std::size_t onHeader(char* data, std::size_t /*one*/, std::size_t size, void* context) {
    static_cast<LauncherCall*>(context)->status_.note({data, size});
    return size;
  }

  static int onProgress(void* context, curl_off_t /*toGet*/, curl_off_t /*got*/, curl_off_t /*toSend*/,
                        curl_off_t /*sent*/) {
    return static_cast<LauncherCall*>(context)->stop_.stop_requested() ? 1 : 0;
  }

  const linux::Cgroup& compute_;
  const std::stop_token& stop_;
  curl_socket_t connection_ = CURL_SOCKET_BAD;
  std::string body_;
  GrpcStatus status_;
  std::optional<Error> objection_;
  kube::curl::Lines headers_;
  kube::curl::Easy easy_{curl_easy_init()};
};

}  // namespace

Result<LauncherReply> callLauncher(const linux::Cgroup& compute, const linux::Directory& proc,
                                   const LauncherRequest& request, const std::stop_token& stop,
                                   std::chrono::milliseconds timeLimit) {
  const linux::Descriptor socket = findLauncherSocket(compute, proc);
  if (!socket.isOpen()) return fail("the launcher's socket cannot be found in the container compute");
  return LauncherCall(compute, stop).send(socket, request, timeLimit).and_then(readLauncherReply);
}

}  // namespace vmfit::launcher
