#pragma once

#include "controller/assignment_table.hpp"
#include "controller/child_placer.hpp"
#include "controller/commit_queue.hpp"
#include "controller/name_publisher.hpp"
#include "controller/name_service.hpp"
#include "controller/token_allocator.hpp"
#include "supervision/supervision_tree.hpp"

#include <set>

namespace swactor::controller {

/// Keeps the hosts' instances in line with the supervision trees: it turns the
/// trees' decisions into host commands and store writes, and the hosts' reports
/// into tree events. It owns the store prefixes `child/`, `pool/` and
/// `removed/`.
class child_reconciler final : public supervision::tree_effects {
public:
  child_reconciler(const context& shared, node_table& nodes,
                   commit_queue& commits, token_allocator& tokens,
                   assignment_table& assignments, child_placer& placer,
                   name_service& names, name_publisher& publisher,
                   supervision::supervision_tree& trees)
    : context_(shared),
      nodes_(nodes),
      commits_(commits),
      tokens_(tokens),
      assignments_(assignments),
      placer_(placer),
      names_(names),
      publisher_(publisher),
      trees_(trees) {}

  /// Rebuilds the trees from the stored children, with no instances.
  void restore(store::contents& stored);

  /// Takes over an instance that an earlier leader started.
  void adopt_instance(node_entry& node, supervision::child_id id,
                      const protocol::instance_report& instance);

  /// Prevents later leaders from adopting any instance of `child` so far.
  void fence_previous_instances(const supervision::child& child);

  /// Stops the instances that belong to no child, and handles the exits.
  void on_inventory(node_entry& node, const protocol::inventory& inventory);

  void on_progress(node_entry& node, protocol::progress_report& report);

  void on_exit(node_entry& node, const protocol::exit_report& report);

  /// Treats the instances of eager children on `node` as lost.
  void on_node_suspected(node_entry& node);

  /// Treats all instances on `node` as lost.
  void on_lease_ended(node_entry& node);

  /// Pauses all starts while any host's command backlog is too large.
  void update_start_limit();

  /// Stores the number in the last name that `pool` has generated.
  void save_pool_name_count(const supervision::child& pool);

  /// Stores that an operator has removed a declared child, which a single-node
  /// cluster would otherwise declare again at its next start.
  void save_removal(const std::string& name);

  void report_event(event_kind kind, const supervision::child& child,
                    std::string_view reason) override;

private:
  supervision::start_result
  start_instance(const supervision::child& child) override;
  void stop_instance(const supervision::child& child,
                     supervision::stop_mode mode) override;
  void on_child_changed(const supervision::child& child) override;
  void on_child_erased(const supervision::child& child) override;
  void on_spec_changed(const supervision::child& child) override;
  void save_child(const supervision::child& child) override;

  void restore_pool_name_counts(std::map<std::string, uint64_t> stored);

  void mark_instances_lost(node_entry& node, bool is_eager_only,
                           std::string_view reason);

  const context& context_;
  node_table& nodes_;
  commit_queue& commits_;
  token_allocator& tokens_;
  assignment_table& assignments_;
  child_placer& placer_;
  name_service& names_;
  name_publisher& publisher_;
  supervision::supervision_tree& trees_;
  /// See `store::contents::removed_children`.
  std::set<std::string> removed_children_;
};

} // namespace swactor::controller
