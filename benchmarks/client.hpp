#pragma once

#include "caf_compat/core.hpp"
#include "runtime/error.hpp"
#include "workload.hpp"

#include <future>
#include <list>

namespace swactor::bench {

using caf_compat::handle;

/// The child of all workloads. It notifies `client` when it has started, fails
/// on a `close_atom`, and echoes an `int32_t`.
caf::behavior worker(caf::event_based_actor* self,
                     const caf_compat::handle& client);

/// The actor that runs a workload, as a chain of continuations.
class client : public caf::event_based_actor {
public:
  using continuation = std::function<void()>;

  /// Runs `script` in a new client, and blocks until the script calls `finish`.
  static results run_script(caf::actor_system& system,
                            std::function<void(client&)> script);

  client(caf::actor_config& config, std::function<void(client&)> script,
         std::shared_ptr<std::promise<results>> promise)
    : event_based_actor(config),
      script_(std::move(script)),
      promise_(std::move(promise)) {}

  /// Calls `next` once `children` has `count` entries.
  void wait_for_children(size_t count, continuation next);

  /// Sends a request, and calls `next` when a `Response` arrives.
  template <class Response>
  void send_request(const caf_compat::handle& receiver, caf::message content,
                    continuation next) {
    auto id = new_request_id(caf::message_priority::normal);
    add_multiplexed_response_handler(
      id.response_id(),
      caf::behavior{[next = std::move(next)](Response&) { next(); },
                    [this](caf::error& reason) { fail(describe(reason)); }});
    caf_compat::send(ctrl(), receiver, std::move(content), context(), id);
  }

  /// Runs `body` `count` times sequentially, then calls `next`. `body` calls
  /// its argument when an iteration is complete.
  void repeat(size_t count, std::function<void(const continuation&)> body,
              continuation next);

  void fail_child(const caf_compat::handle& child);

  /// Sends an exit message to `actor`, and calls `next` once it has exited.
  void stop(const caf_compat::handle& actor, continuation next);

  void finish(results measured);

  /// The children that have reported their start, in the order of the reports.
  std::vector<handle> children;

private:
  caf::behavior make_behavior() override;
  void on_exit() override;
  void fail(std::string_view reason);

  std::function<void(client&)> script_;
  std::shared_ptr<std::promise<results>> promise_;
  size_t expected_child_count_ = 0;
  continuation next_;
  /// The continuations of the loops of `repeat`, innermost last.
  std::list<continuation> loops_;
};

/// Sends `count` requests, and calls `next` after the last response. At most
/// 500 are pending, because CAF 1.1 searches the pending requests linearly for
/// each response.
template <class Response>
void send_requests(
  client& self, size_t count,
  std::function<std::pair<handle, caf::message>(size_t)> request_factory,
  client::continuation next) {
  struct pipeline {
    client& self;
    size_t count;
    decltype(request_factory) make_request;
    client::continuation on_complete;
    size_t sent_count = 0;
    size_t response_count = 0;

    static void send_next(const std::shared_ptr<pipeline>& state) {
      auto [receiver, content] = state->make_request(state->sent_count++);
      state->self.template send_request<Response>(
        receiver, std::move(content), [state] {
          if (++state->response_count == state->count)
            state->on_complete();
          else if (state->sent_count < state->count)
            send_next(state);
        });
    }
  };
  auto state = std::make_shared<pipeline>(
    pipeline{self, count, std::move(request_factory), std::move(next)});
  while (state->sent_count < std::min<size_t>(count, 500))
    pipeline::send_next(state);
}

/// Returns the value, or throws the error.
template <class T>
T require_value(caf::expected<T> result) {
  if (!result)
    throw util::error_exception{
      runtime::from_caf_error(result.error(), errc::child_failed)};
  return std::move(*result);
}

inline void require_success(const caf::error& result) {
  if (result)
    throw util::error_exception{
      runtime::from_caf_error(result, errc::child_failed)};
}

} // namespace swactor::bench
