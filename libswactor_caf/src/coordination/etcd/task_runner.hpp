#pragma once

#include "swactor/time.hpp"

#include <functional>
#include <future>
#include <memory>
#include <tuple>

namespace swactor::coordination::etcd {

/// Runs the work that grows with the store, away from the coordinator's thread.
class task_runner {
public:
  using handler = std::function<void(time_point now)>;

  virtual ~task_runner() = default;

  /// Runs and destroys `work`, which must not throw. Then calls `done`, if it
  /// is set, on the caller's thread.
  virtual void run_in_background(std::function<void()> work, handler done) = 0;

  /// Like `run_in_background`. The future is ready before `done` is called.
  template <class Function>
  auto compute_in_background(Function function, handler done) {
    auto promise =
      std::make_shared<std::promise<std::invoke_result_t<Function>>>();
    auto result = promise->get_future();
    run_in_background(
      [function = std::move(function), promise = std::move(promise)] {
        try {
          promise->set_value(function());
        } catch (...) {
          promise->set_exception(std::current_exception());
        }
      },
      std::move(done));
    return result;
  }

  /// Destroys `values` in the background.
  template <class... Values>
  void destroy_in_background(Values... values) {
    run_in_background([unused = std::make_shared<std::tuple<Values...>>(
                         std::move(values)...)] {},
                      {});
  }
};

} // namespace swactor::coordination::etcd
