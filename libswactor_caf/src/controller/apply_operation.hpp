#pragma once

#include "controller/assignment_table.hpp"
#include "controller/commit_queue.hpp"
#include "controller/definition_table.hpp"
#include "controller/name_service.hpp"
#include "supervision/supervision_tree.hpp"
#include "util/error.hpp"

namespace swactor::controller {

/// Executes `plan` and `apply`; at most one `apply` at a time. It validates all
/// new specs, then removes the obsolete children, and only then makes all other
/// changes in one write.
class apply_operation {
public:
  apply_operation(const context& shared, node_table& nodes,
                  commit_queue& commits, assignment_table& assignments,
                  name_service& names, definition_table& definitions,
                  supervision::supervision_tree& trees)
    : context_(shared),
      nodes_(nodes),
      commits_(commits),
      assignments_(assignments),
      names_(names),
      definitions_(definitions),
      trees_(trees) {}

  /// Responds at once to a dry run, or to an invalid request.
  void start_command(const reply_address& requester,
                     const protocol::apply_request& request);

  /// Tells whether an `apply` is in progress, and waits for no removal.
  bool is_runnable() const noexcept {
    return pending_ && pending_->pending_removal_count == 0;
  }

  /// Starts the removals, or completes the `apply` if none is left. Requires
  /// `is_runnable`.
  void run_next_phase();

private:
  struct pending_apply {
    reply_address requester;
    std::vector<child_spec> roots;
    /// The diff from before the first removal.
    std::vector<tree_change> changes{};
    bool has_removals = false;
    size_t pending_removal_count = 0;
    util::error removal_error{};
  };

  /// @throws error_exception if a spec is invalid.
  std::vector<child_spec>
  validate_roots(std::vector<protocol::flat_spec> specs) const;

  /// @throws error_exception if the trees would exceed the quota with `roots`.
  void check_quota(const std::vector<child_spec>& roots) const;

  const context& context_;
  const node_table& nodes_;
  commit_queue& commits_;
  const assignment_table& assignments_;
  const name_service& names_;
  definition_table& definitions_;
  supervision::supervision_tree& trees_;
  std::optional<pending_apply> pending_;
};

} // namespace swactor::controller
