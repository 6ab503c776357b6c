#pragma once

#include "controller/apply_operation.hpp"
#include "controller/assignment_table.hpp"
#include "controller/child_placer.hpp"
#include "controller/child_reconciler.hpp"
#include "controller/command_handler.hpp"
#include "controller/commit_queue.hpp"
#include "controller/context.hpp"
#include "controller/definition_table.hpp"
#include "controller/drain_controller.hpp"
#include "controller/name_publisher.hpp"
#include "controller/name_service.hpp"
#include "controller/node_table.hpp"
#include "controller/revocation_table.hpp"
#include "controller/takeover.hpp"
#include "controller/token_allocator.hpp"
#include "coordination/ids.hpp"
#include "supervision/supervision_tree.hpp"
#include "swactor/voter_status.hpp"
#include "util/error.hpp"

namespace swactor::controller {

/// The leader for one epoch: it runs the cluster's trees on the nodes' hosts,
/// decides claims, and replicates names to the registries. This class only
/// routes events to its components, and orders their steps.
///
/// No message is sent before all earlier writes are committed (`commit_queue`).
/// No child starts and no claim is decided until each lease holder has reported
/// or its lease has ended (`takeover`). Call `advance` after each batch of
/// events, and at `get_next_deadline`.
class cluster_controller {
public:
  using effects = controller::effects;
  using settings = controller::settings;

  /// @throws error_exception if the store is malformed.
  cluster_controller(effects& output, settings config,
                     coordination::leader_snapshot snapshot, time_point now);

  cluster_controller(const cluster_controller&) = delete;
  cluster_controller& operator=(const cluster_controller&) = delete;

  /// A node is connected and responsive. The leader's own node is reachable
  /// from the start.
  void on_node_reachable(const coordination::member& member);

  /// Moves only the node's eager children; the others wait for its lease to
  /// end.
  void on_node_suspected(const std::string& name, time_point now);

  void on_lease_started(const coordination::lease& lease);

  void on_lease_ended(coordination::lease_id id, time_point now);

  void set_voters(std::vector<voter_status> voters) {
    nodes_.set_voters(std::move(voters));
  }

  void on_committed() {
    commits_.on_committed();
  }

  /// While `cause` is set, the store accepts no writes but this node still
  /// leads. Host commands, names and events are then sent without a commit,
  /// commands that would write fail with `cause`, and the responses to earlier
  /// commands wait.
  void set_store_error(util::error cause) {
    commits_.set_store_error(std::move(cause));
  }

  /// @throws error_exception if the frame is malformed.
  void on_frame(const std::string& sender, session_kind kind,
                std::string_view bytes, time_point now);

  void advance(time_point now);

  time_point get_next_deadline() const;

  /// Tells whether the takeover is complete, and the trees run.
  bool has_resumed() const noexcept {
    return context_.has_resumed;
  }

  cluster_status get_status(time_point now) const {
    return commands_.get_status(now);
  }

private:
  void on_node_changed(node_entry& node);
  void on_host_report(node_entry& node, protocol::host_report& report);
  void on_inventory(node_entry& node, protocol::inventory& inventory);
  void on_advertisement(node_entry& node,
                        protocol::advertisement advertisement);
  void on_registry_message(node_entry& node,
                           protocol::registry_to_leader_message& message);
  void complete_takeover();

  // Each component depends only on earlier ones, and on `trees_`. The trees
  // call back only through the interface that `reconciler_` implements.
  context context_;
  node_table nodes_{context_};
  commit_queue commits_{context_, nodes_};
  token_allocator tokens_{commits_};
  revocation_table revocations_{context_, nodes_, commits_};
  assignment_table assignments_;
  child_placer placer_{context_, nodes_, assignments_, trees_};
  name_service names_{tokens_, trees_};
  name_publisher publisher_{context_,     nodes_, commits_,
                            assignments_, names_, trees_};
  child_reconciler reconciler_{context_, nodes_,       commits_,
                               tokens_,  assignments_, placer_,
                               names_,   publisher_,   trees_};
  supervision::supervision_tree trees_{
    reconciler_, context_.config.validation.strategies,
    supervision::supervision_tree::owner_kind::node, context_.config.seed};
  takeover takeover_{context_, nodes_, assignments_, reconciler_, trees_};
  drain_controller drains_{context_, nodes_,     commits_,
                           placer_,  publisher_, trees_};
  definition_table definitions_{context_, nodes_, commits_, trees_};
  apply_operation apply_{context_, nodes_,       commits_, assignments_,
                         names_,   definitions_, trees_};
  command_handler commands_{context_,
                            {nodes_, commits_, placer_, names_, reconciler_,
                             trees_, takeover_, drains_, apply_, revocations_}};
};

} // namespace swactor::controller
