#include "controller/single_node_store.hpp"

#include "supervision/replicas.hpp"
#include "util/codec.hpp"

#include <algorithm>
#include <unordered_map>

namespace swactor::controller::store {

namespace {

coordination::store_change set_loaded_child(const loaded_child& child) {
  return set_child({protocol::flatten_one(child.spec),
                    std::string{child.supervisor}, child.start_index,
                    child.is_declared, child.stored_state,
                    std::string{child.reason}, child.min_unhandled_exit_token,
                    child.min_adoptable_token, child.min_current_spec_token,
                    child.counted_restart_count, child.failure_count});
}

/// Appends a declared child and its descendants, except `removed_children`.
void append_declared(const child_spec& spec,
                     const util::shared_string& supervisor,
                     const std::set<std::string>& removed_children,
                     std::deque<loaded_child>& result) {
  if (removed_children.contains(spec.name()))
    return;
  const auto* subtree = spec.supervisor();
  result.push_back({subtree != nullptr
                      ? protocol::unflatten_one(protocol::flatten_one(spec))
                      : spec,
                    supervisor, result.size() + 1, true});
  if (subtree == nullptr)
    return;
  const util::shared_string name{spec.name()};
  supervision::for_each_declared_child(*subtree, [&](const child_spec& child) {
    append_declared(child, name, removed_children, result);
  });
}

/// Encodes the settings that decide whether a child in `stored_state` runs
/// again. A new `backoff` is no reason to repeat a finished job.
std::string encode_settings(const child_spec& spec,
                            supervision::persisted_state stored_state) {
  auto flat = protocol::flatten_one(spec);
  if (stored_state == supervision::persisted_state::finished)
    flat.options.backoff.reset();
  if (stored_state == supervision::persisted_state::finished && flat.supervisor)
    flat.supervisor->backoff = {};
  return util::encode(flat);
}

/// Copies the state of `previous` to `next`, the same child in the new trees.
void inherit_state(const loaded_child& previous, loaded_child& next) {
  bool is_unchanged = encode_settings(previous.spec, previous.stored_state)
                      == encode_settings(next.spec, previous.stored_state);
  if (is_unchanged) {
    next.counted_restart_count = previous.counted_restart_count;
    next.failure_count = previous.failure_count;
  }
  if (previous.stored_state == supervision::persisted_state::stopped
      || (is_unchanged && is_terminal(previous.stored_state))) {
    next.stored_state = previous.stored_state;
    next.reason = previous.reason;
  }
}

/// Replaces the definitions with `file_trees`, and erases the stored removals.
void replace_definitions(
  contents& stored, const std::vector<protocol::tree_definition>& file_trees,
  change_list& result) {
  stored.file_trees = util::encode(file_trees);
  result.push_back(set_file_trees(*stored.file_trees));
  for (const auto& name : std::exchange(stored.removed_children, {}))
    result.push_back(set_removed(name, false));
  auto obsolete = std::exchange(stored.definitions, {});
  for (const auto& tree : file_trees) {
    stored.definitions.emplace(tree.root, tree.definition);
    if (auto previous = obsolete.extract(tree.root);
        !previous || previous.mapped() != tree.definition)
      result.push_back(set_definition(tree));
  }
  for (const auto& previous : obsolete)
    result.push_back(erase_definition(previous.first));
}

/// Lists the declared children: first `file_trees`, then the applied trees.
std::deque<loaded_child> list_declared_children(
  const contents& stored,
  const std::vector<protocol::tree_definition>& file_trees) {
  std::vector<std::string> roots;
  roots.reserve(stored.definitions.size());
  for (const auto& tree : file_trees)
    roots.push_back(tree.root);
  for (const auto& child : stored.children)
    if (child.supervisor.empty()
        && !std::ranges::contains(file_trees, child.spec.name(),
                                  &protocol::tree_definition::root))
      roots.push_back(child.spec.name());
  std::deque<loaded_child> result;
  for (const auto& root : roots)
    if (auto found = stored.definitions.find(root);
        found != stored.definitions.end())
      append_declared(
        protocol::unflatten(
          util::decode<std::vector<protocol::flat_spec>>(found->second)),
        {}, stored.removed_children, result);
  return result;
}

} // namespace

change_list
reconcile_with_file(contents& stored,
                    const std::vector<protocol::tree_definition>& file_trees) {
  change_list result;
  if (stored.file_trees != util::encode(file_trees))
    replace_definitions(stored, file_trees, result);
  auto children = list_declared_children(stored, file_trees);
  // Indexes the declared children, and the added supervisors that stay.
  std::unordered_map<std::string_view, size_t> index;
  for (size_t i = 0; i < children.size(); ++i)
    index.emplace(children[i].spec.name(), i);
  std::vector<bool> is_stored(children.size());
  for (; !stored.children.empty(); stored.children.pop_front()) {
    const auto& previous = stored.children.front();
    auto declared = index.find(previous.spec.name());
    auto parent = index.find(previous.supervisor);
    if (declared != index.end()) {
      auto& next = children[declared->second];
      inherit_state(previous, next);
      is_stored[declared->second] =
        set_loaded_child(next).value == set_loaded_child(previous).value;
    } else if (!previous.is_declared && parent != index.end()
               && children[parent->second].spec.supervisor() != nullptr) {
      auto& retained = children.emplace_back(previous);
      retained.start_index = children.size();
      if (retained.spec.supervisor() != nullptr)
        index.emplace(retained.spec.name(), children.size() - 1);
      // The child was not lost: it stopped with its node.
      if (retained.stored_state == supervision::persisted_state::started
          && retained.spec.options().restart != temporary)
        retained.stored_state = supervision::persisted_state::none;
      is_stored.push_back(retained.start_index == previous.start_index
                          && retained.stored_state == previous.stored_state);
    } else {
      result.push_back(erase_child(previous.spec.name()));
    }
  }
  for (size_t i = 0; i < children.size(); ++i)
    if (!is_stored[i])
      result.push_back(set_loaded_child(children[i]));
  stored.children = std::move(children);
  return result;
}

} // namespace swactor::controller::store
