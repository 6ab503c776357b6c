#pragma once

#include "swactor/time.hpp"

#include <cstdint>
#include <initializer_list>

namespace swactor::sim {

/// A seeded generator (SplitMix64) whose sequence is the same with every
/// compiler.
class random_source {
public:
  explicit random_source(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    auto mixed = state_ += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
    return mixed ^ (mixed >> 31);
  }

  /// Returns a value from zero to `limit`, exclusive.
  uint64_t next_below(uint64_t limit) {
    return next() % limit;
  }

  /// Returns true with a probability of `percentage` in 100. Zero draws
  /// nothing.
  bool next_chance(unsigned percentage) {
    return percentage > 0 && next_below(100) < percentage;
  }

  /// Returns a duration from zero to `limit`, inclusive.
  duration next_duration(duration limit) {
    return duration(next_below(limit.count() + 1));
  }

  template <class Values>
  auto& pick_element(Values& values) {
    return values[next_below(values.size())];
  }

  template <class T>
  T pick_value(std::initializer_list<T> values) {
    return values.begin()[next_below(values.size())];
  }

private:
  uint64_t state_;
};

} // namespace swactor::sim
