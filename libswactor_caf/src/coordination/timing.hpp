#pragma once

#include "swactor/time.hpp"

namespace swactor::coordination {

/// The cluster's timers, as fractions of the lease length. One renewal
/// interval, two elections and the fencing margin fit in one lease: 1/6 + 2/4 +
/// 1/6.
struct timing {
  duration lease = std::chrono::seconds{3};

  /// The interval between two ticks of a node's state machines.
  constexpr duration get_tick_interval() const {
    return lease / 30;
  }

  /// How often a holder renews its lease.
  constexpr duration get_renewal_interval() const {
    return lease / 6;
  }

  /// How long before its lease ends a holder starts to stop its children.
  constexpr duration get_fencing_margin() const {
    return lease / 6;
  }

  /// The bounds of the randomized election timeout.
  constexpr duration get_min_election_timeout() const {
    return lease / 6;
  }

  constexpr duration get_max_election_timeout() const {
    return lease / 4;
  }

  /// Extends `length` by 2%, to outlast a lease whose holder has a slower
  /// clock.
  static constexpr duration add_clock_drift(duration length) {
    return length + length / 50;
  }
};

} // namespace swactor::coordination
