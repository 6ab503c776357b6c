#pragma once

#include "swactor/cluster_status.hpp"
#include "swactor/options.hpp"
#include "swactor/policy/ranking.hpp"

#include <memory>
#include <unordered_map>

namespace swactor::placement {

struct candidate_node : node_offer {
  /// Why the node accepts no children, as a phrase that follows its name. Empty
  /// if the node is available.
  std::string unavailable_reason{};
  /// The node's index in the scheduler's list.
  uint32_t index = 0;
  /// Counts the reservations that hold resources or count towards a group.
  uint32_t reservation_count = 0;
};

/// All options that decide where a child can run. Children with equal options
/// share one object.
struct requirements;
using requirements_ptr = std::shared_ptr<requirements>;

/// One child's share of one node. Empty if `node` is null.
struct reservation {
  candidate_node* node = nullptr;
  requirements_ptr requirements;
};

struct selection {
  /// Null if no node fits.
  candidate_node* node = nullptr;
  std::string_view pending_reason;
  /// With a `pending_reason`: identifies the requirements, and is never reused.
  uint64_t requirements_id = 0;
};

/// Selects nodes for children by filtering and scoring, and accounts for their
/// reservations.
class scheduler {
public:
  /// Ties go to `local_node`, which runs the supervisors, and then to the first
  /// node in the list.
  explicit scheduler(std::string local_node, node_ranking rank = {})
    : local_node_(std::move(local_node)), rank_(std::move(rank)) {}

  /// Replaces the nodes. Call it again after any change to a node's
  /// capabilities or availability.
  void set_nodes(std::vector<candidate_node*> nodes);

  /// `spread` and `max_per_node` count the children of one `group`.
  requirements_ptr get_requirements(const child_options& options,
                                    std::string_view group);

  /// Selects `previous_node` if it still fits, and else the best node that
  /// fits.
  /// @param previous_node The address of a candidate's `name`, or null.
  selection select_node(std::string_view child, requirements& required,
                        const std::string* previous_node);

  /// Evaluates each node as if the child's `current` reservation were released.
  std::vector<node_fit> explain_placement(std::string_view child,
                                          const requirements& required,
                                          const reservation& current);

  reservation reserve(candidate_node& node, requirements_ptr required);

  /// Empties `target`, and tells whether that has freed any capacity.
  bool release(reservation& target);

private:
  struct resource_capacity {
    int64_t total;
    const int64_t* reserved;
  };

  /// The nodes that could run a child if they had no reservations.
  struct feasible_nodes {
    struct entry {
      candidate_node* node;
      uint32_t unmet_preference_count;
      /// Numbers the node's value of the spread label; zero without the label.
      uint32_t domain;
    };

    std::vector<entry> entries;
    /// For each entry, one element for each required resource.
    std::vector<resource_capacity> capacities;
    /// The domain of every node, by `candidate_node::index`.
    std::vector<uint32_t> domains;
  };

  /// The smallest score is the best. It compares the group's children in the
  /// node's domain, the unmet preferences, the negated rank, and the load.
  using score = std::tuple<uint32_t, uint32_t, double, uint32_t>;

  const feasible_nodes& get_feasible_nodes(const requirements& required);
  feasible_nodes filter_nodes(const requirements& required) const;

  /// Fills `node_member_counts_` and `domain_member_counts_`, which the four
  /// members below read.
  void count_group_members(const requirements& required,
                           const feasible_nodes& feasible);

  bool has_capacity(const requirements& required,
                    const feasible_nodes& feasible, size_t entry_index) const;
  score compute_score(std::string_view child, const requirements& required,
                      const feasible_nodes::entry& entry) const;
  /// Returns a phrase that follows the node's name, or "" if the node fits.
  std::string get_rejection_reason(const candidate_node& node,
                                   const requirements& required,
                                   bool include_amounts) const;
  std::string format_pending_reason(const requirements& required) const;

  /// Adds a reservation to its node and group if `sign` is 1, and subtracts it
  /// if `sign` is -1.
  void update_usage(const reservation& target, int sign);

  std::string local_node_;
  node_ranking rank_;
  std::vector<candidate_node*> nodes_;
  std::unordered_map<std::string, requirements_ptr> requirements_cache_;
  /// At this size, the unused entries of `requirements_cache_` are erased.
  size_t sweep_threshold_ = 0;
  uint64_t last_requirements_id_ = 0;
  /// By `requirements::feasibility_key`.
  std::unordered_map<std::string, feasible_nodes> feasibility_cache_;
  /// For each group, its number of children on each node.
  std::unordered_map<std::string,
                     std::unordered_map<const candidate_node*, uint32_t>>
    groups_;
  /// Increases whenever requirements that no node met may have become feasible.
  uint64_t capacity_version_ = 1;
  std::vector<uint32_t> node_member_counts_;
  std::vector<uint32_t> domain_member_counts_;
};

} // namespace swactor::placement
