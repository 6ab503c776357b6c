#pragma once

#include "controller/child_placer.hpp"
#include "controller/commit_queue.hpp"
#include "controller/name_publisher.hpp"
#include "controller/node_table.hpp"
#include "supervision/supervision_tree.hpp"
#include "util/error.hpp"

#include <expected>
#include <set>

namespace swactor::controller {

/// Moves the children off nodes that an operator has drained, or that are
/// shutting down. It owns the store prefix `drain/`.
class drain_controller {
public:
  drain_controller(const context& shared, node_table& nodes,
                   commit_queue& commits, child_placer& placer,
                   name_publisher& publisher,
                   supervision::supervision_tree& trees)
    : context_(shared),
      nodes_(nodes),
      commits_(commits),
      placer_(placer),
      publisher_(publisher),
      trees_(trees) {}

  void restore(store::contents& stored) {
    drained_nodes_ = std::move(stored.drained_nodes);
  }

  bool is_draining(const node_entry& node) const {
    return drained_nodes_.contains(node.name)
           || (node.advertisement && node.advertisement->is_draining);
  }

  /// Responds once the node is empty, or has only stuck instances.
  void drain_node(const reply_address& requester, const std::string& name);

  std::expected<void, util::error> undrain_node(const std::string& name);

  /// Erases the stored drain of a node, and returns whether there was one.
  bool erase_drain(const std::string& name);

  /// Notes whether the host waits for a `protocol::drain_ack`.
  static void on_advertisement(node_entry& node) {
    node.drain.needs_ack_ = node.advertisement->is_draining;
  }

  /// Restarts the node's children elsewhere. Temporary children stay until the
  /// drain's deadline.
  void evict_children(node_entry& node);

  /// Enforces the deadlines, and completes the drains of empty nodes.
  void advance_drains();

  time_point get_next_deadline() const;

private:
  void advance_drain(node_entry& node);

  void complete_requests(node_entry& node, const util::error& result);

  const context& context_;
  node_table& nodes_;
  commit_queue& commits_;
  child_placer& placer_;
  name_publisher& publisher_;
  supervision::supervision_tree& trees_;
  std::set<std::string> drained_nodes_;
};

} // namespace swactor::controller
