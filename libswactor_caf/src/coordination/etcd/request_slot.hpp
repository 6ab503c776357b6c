#pragma once

#include "coordination/etcd/context.hpp"
#include "util/assert.hpp"

namespace swactor::coordination::etcd {

/// Allows one outstanding request to etcd, with a backoff after an error.
class request_slot {
public:
  explicit request_slot(context& ctx) : ctx_(ctx) {}

  /// Tells whether no request is outstanding and the backoff has elapsed.
  bool is_free() const {
    return ctx_.now >= free_time_;
  }

  /// Releases the slot before it calls `on_response`, which may therefore send
  /// a follow-up request.
  void send_request(request message, duration timeout,
                    std::function<void(const response&)> on_response) {
    SWACTOR_ASSERT(free_time_ != never);
    free_time_ = never;
    ctx_.etcd_client.send_request(std::move(message), timeout,
                                  [this, on_response = std::move(on_response)](
                                    const response& reply, time_point now) {
                                    ctx_.dispatch(now, [&] {
                                      release(reply.error);
                                      on_response(reply);
                                    });
                                  });
  }

  /// Frees the slot, after a backoff if `error` is set.
  void release(const util::error& error) {
    free_time_ = ctx_.now;
    // Other errors are persistent, and a failed login is expensive for etcd.
    if (error)
      free_time_ += error.code == errc::unavailable
                      ? ctx_.timers.get_tick_interval() / 2
                      : ctx_.timers.get_renewal_interval();
  }

private:
  context& ctx_;
  time_point free_time_ = time_point::min();
};

} // namespace swactor::coordination::etcd
