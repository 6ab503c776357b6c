#pragma once

#include "coordination/timing.hpp"
#include "swactor/address.hpp"

#include <functional>
#include <map>
#include <random>

namespace swactor::net {

/// The peer addresses that a node stays connected to, and their dial schedule.
class address_book {
public:
  /// Further addresses are ignored.
  static constexpr size_t max_address_count = 4096;

  /// While this many attempts are in progress, only seeds are dialled. If all
  /// nodes dial each other at once, handshakes time out and retries accumulate.
  static constexpr size_t max_attempts = 4;

  /// An address that no peer has announced for this many leases is removed.
  static constexpr int retention_lease_count = 20;

  /// Returns whether the node `name` is connected.
  using connection_predicate = std::function<bool(const std::string& name)>;

  /// @param seeds The addresses in `cluster.voters`, which are never removed.
  address_book(address self, const std::vector<address>& seeds,
               coordination::timing intervals, uint32_t random_seed,
               time_point now);

  void add(const address& endpoint, time_point now);

  /// Starts the attempts that are due. Each ends in one `finish_attempt` or
  /// `fail_attempt`.
  std::vector<address> start_attempts(const connection_predicate& is_connected,
                                      time_point now);

  void finish_attempt(const address& endpoint);

  /// @param is_final Whether the rejection is permanent.
  /// @returns whether `error` differs from the previous error of `endpoint`.
  bool fail_attempt(const address& endpoint, const std::string& error,
                    bool is_final, time_point now);

  /// Records the name of the node that listens at `endpoint`.
  void set_name(const address& endpoint, const std::string& name);

  /// Schedules new attempts at the addresses of the node `name`.
  void on_disconnected(const std::string& name, time_point now);

  bool is_seed(const address& endpoint) const;

  /// Returns whether the node `name` was last reached at a seed address.
  bool is_at_seed(const std::string& name) const;

  /// Returns whether seeds exist and all have rejected this node permanently.
  bool is_rejected_by_all_seeds() const;

private:
  struct entry {
    bool is_seed = false;
    time_point last_added{};
    time_point next_attempt{};
    /// The name of the node that was last reached at this address.
    std::string name{};
    unsigned failure_count = 0;
    bool is_dialling = false;
    bool is_rejected = false;
    std::string last_error{};
  };

  duration get_delay(const address& endpoint, unsigned failure_count);

  address self_;
  std::vector<address> seeds_;
  coordination::timing timing_;
  std::minstd_rand random_;
  std::map<address, entry> entries_;
};

} // namespace swactor::net
