#pragma once

#include "controller/commit_queue.hpp"
#include "controller/node_table.hpp"
#include "supervision/spec_diff.hpp"
#include "supervision/supervision_tree.hpp"

namespace swactor::controller {

/// Holds the declared definition of each cluster tree, and owns the store
/// prefix `tree/`.
class definition_table {
public:
  definition_table(const context& shared, node_table& nodes,
                   commit_queue& commits, supervision::supervision_tree& trees)
    : context_(shared), nodes_(nodes), commits_(commits), trees_(trees) {}

  void restore(store::contents& stored) {
    definitions_ = std::move(stored.definitions);
  }

  /// Creates a tree from the config file of `node`, unless its root exists.
  /// Sends the node a warning if the definition is invalid or conflicts.
  void on_tree_offered(node_entry& node, const protocol::tree_definition& tree);

  /// Compares the running trees with `roots`, which must outlive the result.
  supervision::spec_diff compute_diff(const std::vector<child_spec>& roots);

  void save_definition(const child_spec& root);

private:
  const context& context_;
  const node_table& nodes_;
  commit_queue& commits_;
  supervision::supervision_tree& trees_;
  /// Maps the name of each root to its encoded `protocol::flatten`.
  std::map<std::string, std::string> definitions_;
};

} // namespace swactor::controller
