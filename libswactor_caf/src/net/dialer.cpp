#include "net/dialer.hpp"

#include <format>

namespace swactor::net {

/// A name lookup cannot be cancelled, so the dialling threads are detached.
/// They share this state, in which a null `handshakes` marks a closed dialer.
struct dialer::state {
  template <class Action>
  void run_if_open(Action action) {
    std::scoped_lock lock{mutex};
    if (handshakes != nullptr)
      action();
  }

  std::mutex mutex;
  handshake_server* handshakes = nullptr;
};

dialer::dialer(handshake_server& handshakes, duration timeout)
  : state_(std::make_shared<state>()), timeout_(timeout) {
  state_->handshakes = &handshakes;
}

void dialer::dial(const address& endpoint, completion on_complete) {
  auto fail = [shared_state = state_, on_complete](log_level level,
                                                   std::string text) {
    shared_state->run_if_open([&] {
      on_complete(std::unexpected{dial_error{level, std::move(text)}});
    });
  };
  auto on_handshake = [shared_state = state_, endpoint, on_complete,
                       fail](std::shared_ptr<connection> server) {
    if (server->is_open())
      shared_state->run_if_open([&] { on_complete(std::move(server)); });
    else
      fail(log_level::warning, server->format_failure(endpoint));
  };
  auto connect = [shared_state = state_, endpoint, timeout = timeout_,
                  on_handshake, fail] {
    try {
      auto socket = tcp_socket::connect(endpoint, timeout);
      shared_state->run_if_open([&] {
        shared_state->handshakes->start_client_handshake(std::move(socket),
                                                         timeout, on_handshake);
      });
    } catch (const std::exception& exception) {
      fail(log_level::info, exception.what());
    }
  };
  try {
    std::thread{std::move(connect)}.detach();
  } catch (const std::system_error& exception) {
    fail(
      log_level::warning,
      std::format("cannot dial {}: {}", to_string(endpoint), exception.what()));
  }
}

void dialer::close() {
  std::scoped_lock lock{state_->mutex};
  state_->handshakes = nullptr;
}

} // namespace swactor::net
