#pragma once

// Helpers for tests on real actors, including all of their code that depends on
// the CAF version.

#include "runtime/error.hpp"
#include "support/waiting.hpp"
#include "swactor/local.hpp"

#include <caf/all.hpp>
#include <catch2/catch.hpp>

#include <condition_variable>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <thread>

namespace swactor::test {

// -- CAF's versions -----------------------------------------------------------

#if CAF_MAJOR_VERSION >= 1

inline constexpr const char* max_threads_key = "caf.scheduler.max-threads";

/// Responds to an `int` with an `int`.
using typed_counter = caf::typed_actor<caf::result<int>(int)>;

/// Responds to a string with a string.
using typed_echo = caf::typed_actor<caf::result<std::string>(std::string)>;

using typed_observer = caf::typed_actor<caf::result<void>(event)>;

auto& get_state(auto* self) {
  return self->state();
}

/// Sends anonymously, which is safe only within one process.
void send_anonymously(const auto& receiver, auto... content) {
  caf::anon_mail(std::move(content)...).send(receiver);
}

void send_from(auto& self, const auto& receiver, auto... content) {
  self->mail(std::move(content)...).send(receiver);
}

auto request_as(auto& self, const auto& receiver, auto... content) {
  return self->mail(std::move(content)...).request(receiver, test_timeout);
}

/// An actor that only `exit_reason::kill` terminates.
inline caf::behavior make_exit_ignoring_behavior(caf::event_based_actor*) {
  return {[](const caf::exit_msg&) {}};
}

/// Only an rvalue of a request can be awaited.
auto&& as_awaitable(auto& request) {
  return std::move(request);
}

/// Returns the spec of a child that is a stateful actor with `State`.
template <class State>
child_spec make_stateful_child(std::string name) {
  return child(std::move(name), caf::actor_from_state<State>);
}

#else

inline constexpr const char* max_threads_key = "scheduler.max-threads";

using typed_counter = caf::typed_actor<caf::replies_to<int>::with<int>>;
using typed_echo =
  caf::typed_actor<caf::replies_to<std::string>::with<std::string>>;
using typed_observer = caf::typed_actor<caf::reacts_to<event>>;

auto& get_state(auto* self) {
  return self->state;
}

void send_anonymously(const auto& receiver, auto... content) {
  caf::anon_send(receiver, std::move(content)...);
}

void send_from(auto& self, const auto& receiver, auto... content) {
  self->send(receiver, std::move(content)...);
}

auto request_as(auto& self, const auto& receiver, auto... content) {
  return self->request(receiver, std::chrono::seconds{test_timeout / 1s},
                       std::move(content)...);
}

auto& as_awaitable(auto& request) {
  return request;
}

inline caf::behavior make_exit_ignoring_behavior(caf::event_based_actor* self) {
  self->set_exit_handler([](caf::exit_msg&) {});
  return {[](int) {}};
}

template <class State>
child_spec make_stateful_child(std::string name) {
  return child(std::move(name), [](caf::stateful_actor<State>* self) {
    return self->state.make_behavior();
  });
}

#endif

/// Spawns a function that has no arguments, outside any tree.
template <caf::spawn_options Options = caf::no_spawn_options>
auto spawn_in(caf::actor_system& system, auto function) {
  return system.spawn<Options>(
    caf_compat::add_unit_argument(std::move(function)), caf::unit);
}

// -- systems and requests -----------------------------------------------------

/// A config with enough workers for a test to block a few of them.
struct test_config : caf::actor_system_config {
  static constexpr int worker_count = 4;

  explicit test_config(void (*prepare)(caf::actor_system_config&)) {
    prepare(*this);
    set(std::string{max_threads_key}, worker_count);
  }
};

/// Awaits the response to `request`; `caf::unit_t` means an empty response. A
/// timeout fails the test, so that it is never mistaken for an expected error.
template <class Result>
caf::expected<Result> await_response(auto&& request) {
  caf::expected<Result> result = caf::make_error(caf::sec::request_timeout);
  auto on_error = [&](caf::error& reason) { result = std::move(reason); };
  if constexpr (std::is_same_v<Result, caf::unit_t>)
    as_awaitable(request).receive(
      [&] { result = caf::expected<Result>{caf::unit}; }, on_error);
  else
    as_awaitable(request).receive(
      [&](Result value) { result = std::move(value); }, on_error);
  if (!result && result.error() == caf::sec::request_timeout)
    FAIL_CHECK("a request got no response within " << to_string(test_timeout));
  return result;
}

/// Sends a request from a new actor, and awaits its response.
template <class Result = caf::unit_t>
caf::expected<Result> request_blocking(const auto& receiver, auto... content) {
  caf::scoped_actor self{receiver->home_system()};
  return await_response<Result>(
    request_as(self, receiver, std::move(content)...));
}

/// Returns the library's code for an error, and `errc::none` for any other.
inline errc get_errc(const caf::error& error) {
  return runtime::from_caf_error(error, errc::none).code;
}

template <class T>
errc get_errc(const caf::expected<T>& result) {
  return result ? errc::none : get_errc(result.error());
}

/// Returns the value, or fails the test with the error.
template <class T>
T require_value(caf::expected<T> result) {
  if (!result)
    FAIL(describe(result.error()));
  if constexpr (std::is_same_v<T, caf::unit_t>)
    return {};
  else
    return std::move(*result);
}

// -- waiting ------------------------------------------------------------------

/// Lines that any thread may add and wait for. Copies share them.
class trace {
public:
  void add(std::string_view line) const {
    std::scoped_lock guard{shared_->mutex};
    shared_->entries.emplace_back(line);
    shared_->line_added.notify_all();
  }

  /// Waits for at least `count` lines, and then removes and returns all lines.
  lines take_lines(size_t count = 0) const {
    std::unique_lock guard{shared_->mutex};
    shared_->line_added.wait_for(
      guard, test_timeout, [&] { return shared_->entries.size() >= count; });
    return std::exchange(shared_->entries, {});
  }

  /// Waits for `line` without removing it. Returns false on a timeout.
  bool await_line(std::string_view line,
                  duration timeout = test_timeout) const {
    std::unique_lock guard{shared_->mutex};
    return shared_->line_added.wait_for(guard, timeout, [&] {
      return std::ranges::contains(shared_->entries, line);
    });
  }

private:
  struct shared_state {
    std::mutex mutex;
    std::condition_variable line_added;
    lines entries;
  };

  std::shared_ptr<shared_state> shared_ = std::make_shared<shared_state>();
};

/// Blocks threads until a test opens it. Copies share their state.
class gate {
public:
  /// Aborts the test program if the gate stays closed. The timeout exceeds that
  /// of the test's own waits, so that those fail first and report the cause.
  void wait() const {
    steps_.add("reached");
    if (steps_.await_line("open", 2 * test_timeout))
      return;
    std::cerr << "a gate was not opened within " << to_string(2 * test_timeout)
              << '\n';
    std::abort();
  }

  /// Waits until a thread has called `wait`. Returns false on a timeout.
  [[nodiscard]] bool await_waiter() const {
    return steps_.await_line("reached");
  }

  void open() const {
    steps_.add("open");
  }

private:
  trace steps_;
};

/// Waits for an actor to exit, and returns its reason as `describe` formats it.
std::string await_exit_reason(const auto& actor) {
  trace reasons;
  actor->attach_functor(
    [reasons](const caf::error& reason) { reasons.add(describe(reason)); });
  auto received = reasons.take_lines(1);
  return received.empty() ? "the actor has not exited" : received.front();
}

/// A fixture for `TEST_CASE_METHOD`. Its destructor waits for all actors.
struct local_system {
  test_config config{init_local};
  caf::actor_system system{config};
};

} // namespace swactor::test

template <>
struct Catch::StringMaker<caf::error> {
  static std::string convert(const caf::error& error) {
    return swactor::describe(error);
  }
};
