#include "security/socket_owner.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <format>
#include <fstream>
#include <optional>
#include <system_error>

namespace swactor::security {

namespace {

using lookup_result = std::expected<inet_diag_msg, std::string>;

constexpr const char* not_local_error = "its socket is not on this machine";

struct tcp_endpoint {
  uint8_t family = AF_UNSPEC;
  /// These two are in network byte order.
  uint16_t port = 0;
  std::array<uint32_t, 4> address{};
};

/// Returns one end of a connection, with an IPv4-mapped address as IPv4.
std::optional<tcp_endpoint> get_endpoint(int descriptor,
                                         decltype(getsockname) get_name) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  if (get_name(descriptor, reinterpret_cast<sockaddr*>(&storage), &size) != 0)
    return std::nullopt;
  if (storage.ss_family == AF_INET) {
    sockaddr_in ipv4{};
    std::memcpy(&ipv4, &storage, sizeof ipv4);
    return tcp_endpoint{AF_INET, ipv4.sin_port, {ipv4.sin_addr.s_addr}};
  }
  sockaddr_in6 ipv6{};
  std::memcpy(&ipv6, &storage, sizeof ipv6);
  if (IN6_IS_ADDR_V4MAPPED(&ipv6.sin6_addr))
    return tcp_endpoint{AF_INET, ipv6.sin6_port, {ipv6.sin6_addr.s6_addr32[3]}};
  return tcp_endpoint{AF_INET6, ipv6.sin6_port,
                      std::to_array(ipv6.sin6_addr.s6_addr32)};
}

std::unexpected<std::string> make_lookup_error(int error) {
  if (error == ENOENT)
    return std::unexpected{
      std::format("{}, or the kernel lacks tcp_diag", not_local_error)};
  return std::unexpected{std::format("the NETLINK_SOCK_DIAG lookup failed: {}",
                                     std::generic_category().message(error))};
}

/// Returns the socket with these two ends. If there is none, the kernel returns
/// the listener for `local` instead.
lookup_result look_up_socket(const tcp_endpoint& local,
                             const tcp_endpoint& remote) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{};
  request.header.nlmsg_len = sizeof request;
  request.header.nlmsg_type = SOCK_DIAG_BY_FAMILY;
  request.header.nlmsg_flags = NLM_F_REQUEST;
  request.body.sdiag_family = local.family;
  request.body.sdiag_protocol = IPPROTO_TCP;
  request.body.idiag_states = ~0U;
  auto& id = request.body.id;
  id.idiag_sport = local.port;
  id.idiag_dport = remote.port;
  std::memcpy(id.idiag_src, local.address.data(), sizeof id.idiag_src);
  std::memcpy(id.idiag_dst, remote.address.data(), sizeof id.idiag_dst);
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;
  int netlink =
    socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  if (netlink < 0)
    return make_lookup_error(errno);
  // The kernel queues its response before `send` returns. The attributes that
  // follow the body are truncated.
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } response{};
  sockaddr_nl sender{};
  socklen_t sender_size = sizeof sender;
  ssize_t size = send(netlink, &request, sizeof request, 0);
  if (size >= 0)
    size = recvfrom(netlink, &response, sizeof response, MSG_DONTWAIT,
                    reinterpret_cast<sockaddr*>(&sender), &sender_size);
  int error = size < 0 ? errno : EPROTO;
  close(netlink);
  if (size < 0 || sender.nl_pid != 0)
    return make_lookup_error(error);
  if (response.header.nlmsg_type == SOCK_DIAG_BY_FAMILY
      && static_cast<size_t>(size) == sizeof response)
    return response.body;
  if (response.header.nlmsg_type == NLMSG_ERROR) {
    std::memcpy(&error, &response.body, sizeof error);
    error = -error;
  }
  return make_lookup_error(error);
}

/// The kernel reports each user outside this user namespace as the overflow id.
bool is_unmapped(uid_t uid) {
  static const uid_t overflow_uid = [] {
    uid_t value = 0;
    return std::ifstream{"/proc/sys/kernel/overflowuid"} >> value ? value
                                                                  : 65534;
  }();
  if (uid != overflow_uid)
    return false;
  std::ifstream uid_map{"/proc/self/uid_map"};
  uint64_t mapped_count = 0;
  for (uint64_t inside = 0, outside = 0, count = 0;
       uid_map >> inside >> outside >> count;)
    mapped_count += count;
  return mapped_count < UINT32_MAX;
}

bool is_established(int descriptor) {
  tcp_info info{};
  socklen_t size = sizeof info;
  return getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) == 0
         && info.tcpi_state == TCP_ESTABLISHED;
}

uid_result get_peer_uid(int descriptor, bool is_dialled) {
  const std::unexpected<std::string> closed_error{""};
  auto local = get_endpoint(descriptor, getsockname);
  auto peer = get_endpoint(descriptor, getpeername);
  if (!local || !peer)
    return closed_error;
  // The listener is read first: if the connection is in an accept queue at the
  // second lookup, that queue's listener has held the port all along.
  auto listener = is_dialled ? look_up_socket(*peer, {peer->family})
                             : std::unexpected{not_local_error};
  auto peer_socket = look_up_socket(*peer, *local);
  // While this end is established, no other socket can have the peer's ends.
  if (!is_established(descriptor))
    return closed_error;
  // Only a socket with a file has a reliable owner: for a closed or unaccepted
  // one, kernels report uid 0.
  if (peer_socket && peer_socket->idiag_state == TCP_LISTEN)
    return std::unexpected{not_local_error};
  if (peer_socket && peer_socket->idiag_inode == 0) {
    if (peer_socket->idiag_state != TCP_ESTABLISHED
        && peer_socket->idiag_state != TCP_SYN_RECV)
      return closed_error;
    peer_socket = std::move(listener);
  }
  if (!peer_socket)
    return std::unexpected{peer_socket.error()};
  if (peer_socket->idiag_inode == 0)
    return closed_error;
  if (is_unmapped(peer_socket->idiag_uid))
    return std::unexpected{"its user is outside this user namespace"};
  return peer_socket->idiag_uid;
}

} // namespace

uid_result get_client_uid(int descriptor) {
  return get_peer_uid(descriptor, false);
}

uid_result get_server_uid(int descriptor) {
  return get_peer_uid(descriptor, true);
}

} // namespace swactor::security
