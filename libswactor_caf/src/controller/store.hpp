#pragma once

// The leader's records in the coordinator's store. The keys are `child/NAME`,
// `tree/ROOT`, `pool/NAME`, `node/NODE`, `drain/NODE`, `revoked/FINGERPRINT`
// and `tokens`. A single-node cluster also has `file` and `removed/NAME`.

#include "coordination/coordinator.hpp"
#include "protocol/messages.hpp"
#include "swactor/policy/capabilities.hpp"
#include "util/shared_string.hpp"

#include <deque>
#include <set>

namespace swactor::controller::store {

struct child_record {
  protocol::flat_spec spec;
  /// Empty for a root.
  std::string supervisor;
  uint64_t start_index = 0;
  bool is_declared = false;
  supervision::persisted_state stored_state =
    supervision::persisted_state::none;
  std::string reason{};

  /// The exits of instances with smaller tokens have been handled.
  fencing_token min_unhandled_exit_token{};
  /// Instances with smaller tokens are not adopted: they were superseded while
  /// they might still run, or belong to an earlier child of this name.
  fencing_token min_adoptable_token{};
  /// Instances with smaller tokens were started with an outdated spec.
  fencing_token min_current_spec_token{};

  /// Both counts are current only with a `max_restarts` or a `backoff.limit`.
  uint32_t counted_restart_count = 0;
  uint32_t failure_count = 0;

  SWACTOR_FIELDS(spec, supervisor, start_index, is_declared, stored_state,
                 reason, min_unhandled_exit_token, min_adoptable_token,
                 min_current_spec_token, counted_restart_count, failure_count)
};

/// A `child_record` in a tenth of the memory: children with equal options share
/// them, and siblings share the name of their supervisor.
struct loaded_child {
  child_spec spec;
  util::shared_string supervisor;
  uint64_t start_index = 0;
  bool is_declared = false;
  supervision::persisted_state stored_state =
    supervision::persisted_state::none;
  util::shared_string reason{};
  fencing_token min_unhandled_exit_token{};
  fencing_token min_adoptable_token{};
  fencing_token min_current_spec_token{};
  uint32_t counted_restart_count = 0;
  uint32_t failure_count = 0;
};

/// A past or present member, as of its latest join.
struct node_record {
  swactor::address address;
  swactor::capabilities capabilities{};
  /// Increases with each newly recorded node.
  uint64_t serial = 0;

  SWACTOR_FIELDS(address, capabilities, serial)
};

struct contents {
  /// In start order, each supervisor before its children.
  std::deque<loaded_child> children;
  /// For each root, the definition that the tree was created from.
  std::map<std::string, std::string> definitions;
  /// For each pool, the number in its last generated name.
  std::map<std::string, uint64_t> pool_name_counts;
  std::map<std::string, node_record> nodes;
  /// The nodes that an operator has drained.
  std::set<std::string> drained_nodes;
  std::set<std::string> revoked_keys;
  /// In a single-node cluster: the config file's encoded trees at the last
  /// start.
  std::optional<std::string> file_trees;
  /// In a single-node cluster: the declared children that an operator removed.
  std::set<std::string> removed_children;
  /// All issued tokens are smaller.
  fencing_token token_limit{};
};

using change_list = std::vector<coordination::store_change>;

/// Reads `snapshot` in one pass, and keeps no encoded child.
/// @throws error_exception if a value is malformed.
contents read_contents(const coordination::store_snapshot& snapshot);

// Each function returns the change to one key. `false` or `std::nullopt` erases
// the key.

coordination::store_change set_child(const child_record& child);
coordination::store_change erase_child(const std::string& name);
coordination::store_change
set_definition(const protocol::tree_definition& tree);
coordination::store_change erase_definition(const std::string& root);
coordination::store_change set_file_trees(const std::string& encoded_trees);
coordination::store_change set_token_limit(fencing_token limit);
coordination::store_change set_revoked_key(const std::string& fingerprint);
coordination::store_change set_drained(const std::string& node,
                                       bool is_drained);
coordination::store_change set_removed(const std::string& child,
                                       bool is_removed);
coordination::store_change set_node(const std::string& node,
                                    const std::optional<node_record>& record);
coordination::store_change
set_pool_name_count(const std::string& pool,
                    std::optional<uint64_t> name_count);

} // namespace swactor::controller::store
