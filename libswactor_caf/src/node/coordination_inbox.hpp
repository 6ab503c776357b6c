#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "util/error.hpp"
#include "worker/node_lifecycle.hpp"

namespace swactor::node_impl {

/// What the coordination thread accepts. See `worker::node_lifecycle` and
/// `coordination::coordinator` for the operations.
class coordination_inbox {
public:
  virtual ~coordination_inbox() = default;

  // -- from `node`, and from the exit handler of each actor -------------------

  virtual void leave() = 0;
  virtual void on_component_exited(worker::node_component part,
                                   const std::string& reason) = 0;

  // -- from the leader --------------------------------------------------------

  virtual void write(coordination::epoch leader_epoch,
                     std::vector<coordination::store_change> changes) = 0;
  virtual void on_failure(const util::error& cause) = 0;

  // -- from the host ----------------------------------------------------------

  virtual void
  on_host_progress(worker::node_lifecycle::host_progress progress) = 0;

  // -- from the registry ------------------------------------------------------

  /// @param on_done Runs on the coordination thread.
  virtual void change_voter(const std::string& name, bool is_added,
                            coordination::coordinator::callback on_done) = 0;

  // -- from the link actor ----------------------------------------------------

  virtual void on_caf_link_up(const std::string& name, uint64_t link_id) = 0;
  virtual void on_caf_link_down(const std::string& name, uint64_t link_id) = 0;
};

} // namespace swactor::node_impl
