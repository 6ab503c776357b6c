#pragma once

#include "controller/apply_operation.hpp"
#include "controller/child_placer.hpp"
#include "controller/child_reconciler.hpp"
#include "controller/commit_queue.hpp"
#include "controller/drain_controller.hpp"
#include "controller/name_service.hpp"
#include "controller/revocation_table.hpp"
#include "controller/takeover.hpp"
#include "util/error.hpp"

#include <expected>
#include <functional>

namespace swactor::controller {

/// Routes each command from a registry to the component that executes it.
class command_handler {
public:
  struct dependencies {
    node_table& nodes;
    commit_queue& commits;
    child_placer& placer;
    name_service& names;
    child_reconciler& reconciler;
    supervision::supervision_tree& trees;
    controller::takeover& takeover;
    drain_controller& drains;
    apply_operation& apply;
    revocation_table& revocations;
  };

  command_handler(const context& shared, dependencies components)
    : context_(shared), components_(components) {}

  /// During the takeover, defers every command except `status`.
  void execute_command(const reply_address& requester,
                       protocol::leader_command& command);

  void execute_deferred_commands();

  cluster_status get_status(time_point now) const;

private:
  void dispatch_command(node_entry& node, const reply_address& requester,
                        protocol::leader_command& command);

  /// Returns the completion handler for `remove`, `stop`, `start` or `kill`.
  std::function<void(util::error)>
  make_child_callback(const reply_address& requester, const std::string& name,
                      bool is_removal = false);

  void add_child(const reply_address& requester,
                 const protocol::add_request& request);

  std::expected<void, util::error> forget_node(const std::string& name);

  void send_cluster_status(const reply_address& requester);

  /// Responds with `error`, or else with the status of the child `name`.
  void send_child_status(const reply_address& requester,
                         const std::string& name, util::error error);

  const context& context_;
  dependencies components_;
  std::vector<std::pair<reply_address, protocol::leader_command>>
    deferred_commands_;
};

} // namespace swactor::controller
