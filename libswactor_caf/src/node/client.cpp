#include "node/client.hpp"

#include "caf_compat/core.hpp"
#include "net/handshake_server.hpp"
#include "node/command_router.hpp"
#include "runtime/blocking_call.hpp"
#include "runtime/error.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"

namespace swactor::node_impl {

using caf_compat::handle;

namespace {

/// The requests that may still await a response.
class pending_requests : public std::enable_shared_from_this<pending_requests> {
public:
  /// The sender of `request` exits after the response or its timeout.
  void add(const caf::mailbox_element& request) {
    auto requester = request.sender->address();
    std::unique_lock guard{mutex_};
    requesters_.emplace(requester, request.mid.response_id());
    guard.unlock();
    request.sender->get()->attach_functor(
      [self = shared_from_this(), requester] {
        std::scoped_lock exit_guard{self->mutex_};
        self->requesters_.erase(requester);
      });
  }

  void fail_all() {
    std::unique_lock guard{mutex_};
    auto failed = std::exchange(requesters_, {});
    guard.unlock();
    for (const auto& [requester, id] : failed)
      caf_compat::send(
        nullptr, caf::actor_cast<handle>(requester),
        caf::make_message(caf::make_error(caf::sec::request_receiver_down)),
        nullptr, id);
  }

private:
  std::mutex mutex_;
  std::map<caf::actor_addr, caf::message_id> requesters_;
};

/// CAF does not fail a request whose connection is lost, so this relay does.
handle make_relay(caf::actor_system& system, const caf_compat::handle& link) {
  auto pending = std::make_shared<pending_requests>();
  link->get()->attach_functor([pending] { pending->fail_all(); });
  return caf_compat::make_inline_actor(
    system, [link, pending](caf_compat::mailbox_element_ptr request,
                            caf_compat::execution_context*) {
      pending->add(*request);
      if (caf_compat::has_exited(link))
        pending->fail_all();
      else
        caf_compat::forward(link, std::move(request));
    });
}

} // namespace

client::client(caf::actor_system& system, const address& node_address,
               duration timeout)
  : system_(system),
    address_(node_address),
    relay_(make_relay(
      system, caf_compat::get_published_actor(net::connect_and_handshake(
                system, node_address, timeout,
                caf_compat::liveness_monitor::library)))) {}

protocol::command_result client::send_command(const protocol::command& command,
                                              duration timeout) const {
  if (auto error = runtime::check_may_block())
    return {runtime::from_caf_error(error, errc::refused)};
  auto response = caf_compat::request_blocking(
    system_, relay_, timeout,
    caf::make_message(detail::command_atom_v, protocol::protocol_version,
                      util::encode(command)));
  if (response || response.error() == errc::refused) {
    auto result = decode_result(response);
    // `errc::unreachable` refers only to the connected node, which has
    // responded.
    if (auto* error = std::get_if<util::error>(&result);
        error != nullptr && error->code == errc::unreachable)
      error->code = errc::unavailable;
    return result;
  }
  // The link actor quits before its connections close. Both cases report that
  // the receiver is gone.
  bool is_lost = caf_compat::is_receiver_down(response.error());
  auto error_text =
    is_lost ? "the connection was lost" : describe(response.error());
  if (!is_lost && response.error() != errc::timeout)
    return {util::error{errc::unreachable,
                        net::format_handshake_failure(address_, error_text)}};
  return {util::error{errc::unreachable,
                      "{}: {}; the command may have taken effect",
                      to_string(address_), error_text}};
}

} // namespace swactor::node_impl
