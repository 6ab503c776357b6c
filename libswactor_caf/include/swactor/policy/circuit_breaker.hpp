#pragma once

#include "swactor/arguments.hpp"
#include "swactor/policy/strategy.hpp"

#include <stdexcept>

namespace swactor {

/// Restarts a child at once until it has failed `failures` times in a row (3).
/// Then the circuit is open: each later start waits for `cooldown` (30s), until
/// the child stays up for its backoff's `reset_after`.
class circuit_breaker : public restart_strategy {
public:
  explicit circuit_breaker(argument_reader& parameters)
    : threshold_(parameters.get<int64_t>("failures", 3)),
      cooldown_(
        parameters.get<duration>("cooldown", std::chrono::seconds{30})) {
    if (threshold_ < 1)
      throw std::invalid_argument{"'failures' must be at least 1, got "
                                  + std::to_string(threshold_)};
  }

  decision on_exit(const child_exit& exit, const siblings&) override {
    bool is_open = exit.kind != exit_kind::lost && exit.failures >= threshold_;
    return decision::restart().after(is_open ? cooldown_ : duration::zero());
  }

  bool ties_siblings() const override {
    return false;
  }

private:
  int64_t threshold_;
  duration cooldown_;
};

} // namespace swactor
