#pragma once

#include "controller/leader_input.hpp"

namespace swactor::node_impl {

/// What `leader_actor` accepts. The coordination thread sends all messages.
class leader_inbox {
public:
  virtual ~leader_inbox() = default;

  /// Restores the cluster's trees from the store, and starts to lead.
  virtual void start_epoch(controller::election_result result) = 0;

  /// Has no effect between epochs.
  virtual void on_input(const controller::leader_input& input) = 0;

  /// Leaves the children running, for the next leader to adopt.
  virtual void end_epoch() = 0;

  virtual void shut_down() = 0;
};

} // namespace swactor::node_impl
