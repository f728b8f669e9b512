#include "io/launcher/node_hook.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <list>
#include <memory>
#include <system_error>
#include <vector>

#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

namespace vmfit::launcher {
namespace {

/// virt-handler starts at most ten VMs at once, and each call has a connection of its own.
constexpr std::size_t kMostHookConnections = 64;
constexpr std::chrono::seconds kHookConnectionLasts{30};
constexpr int kHookPollMilliseconds = 500;

/// A field of a reply. nghttp2 copies it.
struct HeaderField {
  std::string name;
  std::string value;

  nghttp2_nv view() {
    // NOLINTBEGIN(cppcoreguidelines-pro-type-reinterpret-cast)
    return {reinterpret_cast<std::uint8_t*>(name.data()), reinterpret_cast<std::uint8_t*>(value.data()),
            name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
    // NOLINTEND(cppcoreguidelines-pro-type-reinterpret-cast)
  }
};

/// HTTP/2 on one socket. nghttp2 keeps a pointer to this.
class HookConnection {
 public:
  HookConnection(linux::Descriptor socket, const std::function<void()>& onCall)
      : socket_(std::move(socket)), onCall_(onCall) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session* session = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, &HookConnection::onFrame);
    const int failure = nghttp2_session_server_new(&session, callbacks, this);
    nghttp2_session_callbacks_del(callbacks);
    if (failure != 0) throw std::bad_alloc();
    session_.reset(session);
    nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, nullptr, 0);
  }
  HookConnection(const HookConnection&) = delete;

  int socket() const { return socket_.number(); }

  /// Takes what has arrived, and sends what is due. False once the connection is over.
  bool exchange() {
    std::array<std::uint8_t, std::size_t{16} * 1024> received{};
    const ssize_t size = ::recv(socket(), received.data(), received.size(), 0);
    if (size == 0 || (size < 0 && errno != EAGAIN)) return false;
    if (size > 0 &&
        nghttp2_session_mem_recv(session_.get(), received.data(), static_cast<std::size_t>(size)) < 0)
      return false;
    const std::uint8_t* due = nullptr;
    // All replies are a few bytes, so a socket that does not take them at once has no reader.
    for (ssize_t length = 0; (length = nghttp2_session_mem_send(session_.get(), &due)) != 0;) {
      if (length < 0 || ::send(socket(), due, static_cast<std::size_t>(length), MSG_NOSIGNAL) != length)
        return false;
    }
    return std::chrono::steady_clock::now() < deadline_;
  }

 private:
  static int onFrame(nghttp2_session* session, const nghttp2_frame* frame, void* context) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-union-access)
    const nghttp2_frame_hd& header = frame->hd;
    if (header.type != NGHTTP2_DATA || (header.flags & NGHTTP2_FLAG_END_STREAM) == 0) return 0;
    static_cast<HookConnection*>(context)->onCall_();
    const nghttp2_data_provider body{.source = {}, .read_callback = &HookConnection::writeReply};
    HeaderField status{":status", "200"};
    HeaderField type{"content-type", "application/grpc"};
    const std::array fields{status.view(), type.view()};
    return nghttp2_submit_response(session, header.stream_id, fields.data(), fields.size(), &body);
  }

  /// An empty message, which is a flag and a length of zero, and then the status OK.
  static ssize_t writeReply(nghttp2_session* session, std::int32_t stream, std::uint8_t* buffer,
                            std::size_t room, std::uint32_t* flags, nghttp2_data_source* /*source*/,
                            void* /*context*/) {
    constexpr std::size_t kEmptyMessage = 5;
    HeaderField status{"grpc-status", "0"};
    const nghttp2_nv trailer = status.view();
    if (room < kEmptyMessage || nghttp2_submit_trailer(session, stream, &trailer, 1) != 0)
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    std::fill_n(buffer, kEmptyMessage, 0);
    *flags = NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    return kEmptyMessage;
  }

  linux::Descriptor socket_;
  const std::function<void()>& onCall_;
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + kHookConnectionLasts;
  std::unique_ptr<nghttp2_session, decltype(&nghttp2_session_del)> session_{nullptr, &nghttp2_session_del};
};

}  // namespace

Result<NodeHook> NodeHook::listen(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path) return fail("{} is too long for the path of a socket", path);
  std::ranges::copy(path, std::begin(address.sun_path));
  if (struct stat left{}; ::lstat(path.c_str(), &left) == 0 && S_ISSOCK(left.st_mode)) ::unlink(path.c_str());

  linux::Descriptor listener(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast)
  if (::bind(listener.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::chmod(path.c_str(), S_IRUSR | S_IWUSR) != 0 || ::listen(listener.number(), kMostHookConnections) != 0)
    return fail("cannot listen on {}: {}", path, std::generic_category().message(errno));
  return NodeHook(std::move(listener));
}

void NodeHook::serve(const std::function<void()>& onCall, const std::stop_token& stop) const {
  std::list<HookConnection> connections;
  while (!stop.stop_requested()) {
    std::vector<pollfd> sockets{{listener_.number(), POLLIN, 0}};
    for (const HookConnection& each : connections) sockets.push_back({each.socket(), POLLIN, 0});
    ::poll(sockets.data(), sockets.size(), kHookPollMilliseconds);
    linux::Descriptor accepted(::accept4(listener_.number(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (accepted.isOpen() && connections.size() < kMostHookConnections)
      connections.emplace_back(std::move(accepted), onCall);
    connections.remove_if([](HookConnection& each) { return !each.exchange(); });
  }
}

}  // namespace vmfit::launcher
