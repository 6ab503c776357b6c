#pragma once

#include "coordination/ids.hpp"
#include "simulation/engine/host_actor.hpp"
#include "simulation/engine/registry_actor.hpp"

#include <map>

namespace swactor::sim {

struct violation;

/// Returns the child's name and the last digits of the token, for messages.
std::string describe(const simulated_instance& target);

/// The checker's model of a child or supervisor, built from specs and commands.
struct child_model {
  enum class presence : uint8_t { unknown, present, removed };

  bool has_strategy(std::string_view name) const {
    return spec.supervisor && spec.supervisor->strategy == name;
  }

  bool restarts_siblings() const {
    return has_strategy(one_for_all) || has_strategy(rest_for_one);
  }

  /// Tells whether `predicate` holds for this child or for an ancestor.
  template <class Predicate>
  bool matches_self_or_ancestor(Predicate predicate) const {
    return std::invoke(predicate, *this)
           || (parent && parent->matches_self_or_ancestor(predicate));
  }

  protocol::flat_spec spec;
  child_model* parent = nullptr;
  /// The position in the start order. Children added at run time share
  /// `SIZE_MAX`.
  size_t rank = 0;
  bool is_declared = false;
  /// Whether the child exists, according to acknowledged commands.
  presence existence = presence::unknown;
  /// Whether an acknowledged stop or a published terminal state forbids a
  /// start.
  bool must_stay_inactive = false;
  /// Whether a `stop` was acknowledged.
  bool is_stopped = false;
  /// Whether the child was published as finished, or as failed at a restart
  /// limit.
  bool has_ended = false;
  /// Whether an `add` to its pool was acknowledged with its generated name.
  bool is_name_issued = false;
  /// Whether any command, or a command of the given kind, has ever targeted the
  /// child.
  bool is_command_target = false;
  bool is_stop_requested = false;
  bool is_start_requested = false;
  bool is_removal_requested = false;
  /// Whether this supervisor has ever begun to stop.
  bool has_begun_to_stop = false;
  bool has_exited_cleanly = false;
  /// The arguments from the last acknowledged `apply`.
  std::optional<arguments> expected_args{};
  fencing_token last_token{};
  /// The last instance that a leader published as running, and the last of
  /// those that failed and must be restarted.
  fencing_token last_running_token{};
  fencing_token last_crashed_token{};
  /// The last instance that failed spontaneously. Reset when its successor
  /// runs.
  const simulated_instance* failed_instance = nullptr;
  /// The epochs in which that failure and the latest start were reported.
  coordination::epoch failure_epoch{};
  coordination::epoch start_epoch{};
  /// A lower bound of the restarts that count against `max_restarts`.
  uint32_t charged_restart_count = 0;
  std::vector<const simulated_instance*> instances{};
  std::vector<child_model*> children{};
};

/// Checks the invariants of supervision trees against the behaviour of the
/// instances. Members throw `violation`.
class tree_checker {
public:
  explicit tree_checker(simulated_cluster& cluster) : cluster_(cluster) {}

  void declare_tree(const std::vector<protocol::flat_spec>& tree);

  /// Called when a single-node cluster starts, which declares its temporary
  /// children again.
  void on_config_reloaded();

  /// Returns the callback for the response, which may be empty.
  worker::registry_replica::callback
  on_request(const protocol::leader_command& command);

  void on_instance_started(const simulated_instance& started);
  void on_stop_requested(const simulated_instance& target);
  void on_instance_exited(const simulated_instance& exited, exit_kind kind);
  void on_elected(coordination::epoch epoch);
  void on_event(coordination::epoch epoch, const event& reported_event);

  /// Observes a leader's state, which may be uncommitted.
  void on_leader_status(const tree_status& status);

  /// Observes a status that a leader has published to a registry.
  void on_status_published(const child_status& status);

  /// Returns a condition that must hold after recovery and does not hold yet.
  std::optional<violation> find_violation(const tree_status& status);

  /// Returns the last time at which a failed root was waiting for its retry.
  time_point get_last_retry_time() const noexcept {
    return last_retry_time_;
  }

  std::vector<const simulated_instance*>
  get_live_instances(const std::string& name) const;

  /// Tells whether only a command can remove `child` from its tree.
  static bool is_persistent(const child_model& child);

  std::map<std::string, child_model> children;

private:
  child_model& add_models(const std::vector<protocol::flat_spec>& tree,
                          child_model* parent);
  worker::registry_replica::callback
  on_apply(const std::vector<protocol::flat_spec>& trees);
  worker::registry_replica::callback
  on_add(const protocol::add_request& request);
  /// For `remove`, `stop`, `start` and `kill`.
  template <class Request>
  worker::registry_replica::callback on_child_request(const Request& request);
  /// Creates the model on first use if a pool has generated `name`.
  child_model& get_child(const std::string& name);
  void check_generated_name(const protocol::command_result& result);
  static void check_restart_limit(child_model& child,
                                  const child_status& status);
  static void check_inactive_state(const child_model& child,
                                   const simulated_instance& started);
  void check_predecessors(const child_model& child,
                          const simulated_instance& started);
  void check_start_order(const child_model& child,
                         const simulated_instance& started);
  std::optional<violation> find_violation(const child_model& child,
                                          const child_status& status,
                                          const tree_status& full_status);
  bool has_feasible_node(const child_model& child) const;

  simulated_cluster& cluster_;
  coordination::epoch latest_epoch_{};
  time_point last_retry_time_{};
};

} // namespace swactor::sim
