#include "controller/store.hpp"

#include "coordination/coordinator.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/shared_string.hpp"

#include <algorithm>
#include <unordered_map>

namespace swactor::controller::store {

namespace {

constexpr std::string_view child_prefix = "child/";
constexpr std::string_view tree_prefix = "tree/";
constexpr std::string_view drain_prefix = "drain/";
constexpr std::string_view node_prefix = "node/";
constexpr std::string_view pool_prefix = "pool/";
constexpr std::string_view removed_prefix = "removed/";
constexpr std::string_view revoked_prefix = "revoked/";
constexpr std::string_view file_trees_key = "file";
constexpr std::string_view tokens_key = "tokens";

/// Sorts records, which arrive in any order, into start order.
class child_loader {
public:
  void add_record(const child_record& record) {
    auto& siblings = by_supervisor_[record.supervisor];
    siblings.push_back(
      {intern_spec(record.spec),
       siblings.empty() ? util::shared_string{record.supervisor}
                        : siblings.front().supervisor,
       record.start_index, record.is_declared, record.stored_state,
       util::shared_string{record.reason}, record.min_unhandled_exit_token,
       record.min_adoptable_token, record.min_current_spec_token,
       record.counted_restart_count, record.failure_count});
  }

  /// @throws error_exception if the supervisor of a child is missing.
  std::deque<loaded_child> take_all() {
    std::deque<loaded_child> result;
    take_subtree("", result);
    if (!by_supervisor_.empty())
      throw util::error_exception{
        errc::storage, "the stored child {} has no supervisor: {} is missing",
        quote(by_supervisor_.begin()->second.front().spec.name()),
        quote(by_supervisor_.begin()->first)};
    return result;
  }

private:
  /// Returns a spec that shares its options with earlier, equal specs.
  child_spec intern_spec(const protocol::flat_spec& spec) {
    constexpr size_t max_cached_count = 4096;
    if (spec.supervisor)
      return protocol::unflatten_one(spec);
    if (by_options_.size() >= max_cached_count)
      by_options_.clear();
    auto [found, is_new] = by_options_.try_emplace(util::encode(spec.options));
    if (is_new)
      found->second = protocol::unflatten_one(spec);
    return found->second.named(spec.name);
  }

  void take_subtree(const std::string& supervisor,
                    std::deque<loaded_child>& result) {
    auto entry = by_supervisor_.extract(supervisor);
    if (!entry)
      return;
    auto& siblings = entry.mapped();
    std::ranges::sort(siblings, {}, &loaded_child::start_index);
    for (; !siblings.empty(); siblings.pop_front())
      if (const auto& spec =
            result.emplace_back(std::move(siblings.front())).spec;
          spec.supervisor() != nullptr)
        take_subtree(spec.name(), result);
  }

  std::unordered_map<std::string, std::deque<loaded_child>> by_supervisor_;
  std::unordered_map<std::string, child_spec> by_options_;
};

/// Converts a definition to the current encoding, so that equal definitions
/// have equal bytes across versions.
std::string reencode_definition(std::string_view definition) {
  return util::encode(
    util::decode<std::vector<protocol::flat_spec>>(definition));
}

std::string make_key(std::string_view prefix, std::string_view name) {
  return std::string{prefix}.append(name);
}

std::optional<std::string> encode_flag(bool is_set) {
  return is_set ? std::optional{util::encode(true)} : std::nullopt;
}

} // namespace

contents read_contents(const coordination::store_snapshot& snapshot) {
  contents result;
  child_loader children;
  snapshot.for_each([&](std::string_view key, std::string_view value) {
    auto get_name = [key] {
      return std::string{key.substr(key.find('/') + 1)};
    };
    if (key.starts_with(child_prefix)) {
      children.add_record(util::decode<child_record>(value));
    } else if (key.starts_with(drain_prefix)) {
      result.drained_nodes.insert(get_name());
    } else if (key.starts_with(removed_prefix)) {
      result.removed_children.insert(get_name());
    } else if (key.starts_with(revoked_prefix)) {
      result.revoked_keys.insert(get_name());
    } else if (key.starts_with(node_prefix)) {
      result.nodes[get_name()] = util::decode<node_record>(value);
    } else if (key.starts_with(pool_prefix)) {
      result.pool_name_counts[get_name()] = util::decode<uint64_t>(value);
    } else if (key.starts_with(tree_prefix)) {
      result.definitions[get_name()] = reencode_definition(value);
    } else if (key == file_trees_key) {
      auto file_trees =
        util::decode<std::vector<protocol::tree_definition>>(value);
      for (auto& tree : file_trees)
        tree.definition = reencode_definition(tree.definition);
      result.file_trees = util::encode(file_trees);
    } else if (key == tokens_key) {
      result.token_limit = util::decode<fencing_token>(value);
    }
  });
  result.children = children.take_all();
  return result;
}

coordination::store_change set_child(const child_record& child) {
  return {make_key(child_prefix, child.spec.name), util::encode(child)};
}

coordination::store_change erase_child(const std::string& name) {
  return {make_key(child_prefix, name), std::nullopt};
}

coordination::store_change
set_definition(const protocol::tree_definition& tree) {
  return {make_key(tree_prefix, tree.root), tree.definition};
}

coordination::store_change erase_definition(const std::string& root) {
  return {make_key(tree_prefix, root), std::nullopt};
}

coordination::store_change set_file_trees(const std::string& encoded_trees) {
  return {std::string{file_trees_key}, encoded_trees};
}

coordination::store_change set_token_limit(fencing_token limit) {
  return {std::string{tokens_key}, util::encode(limit)};
}

coordination::store_change set_revoked_key(const std::string& fingerprint) {
  return {make_key(revoked_prefix, fingerprint), encode_flag(true)};
}

coordination::store_change set_drained(const std::string& node,
                                       bool is_drained) {
  return {make_key(drain_prefix, node), encode_flag(is_drained)};
}

coordination::store_change set_removed(const std::string& child,
                                       bool is_removed) {
  return {make_key(removed_prefix, child), encode_flag(is_removed)};
}

coordination::store_change set_node(const std::string& node,
                                    const std::optional<node_record>& record) {
  return {make_key(node_prefix, node),
          record.transform(util::encode<node_record>)};
}

coordination::store_change
set_pool_name_count(const std::string& pool,
                    std::optional<uint64_t> name_count) {
  return {make_key(pool_prefix, pool),
          name_count.transform(util::encode<uint64_t>)};
}

} // namespace swactor::controller::store
