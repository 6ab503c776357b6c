#include "controller/definition_table.hpp"

#include "supervision/replicas.hpp"
#include "supervision/spec_validator.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <format>

namespace swactor::controller {

void definition_table::on_tree_offered(node_entry& node,
                                       const protocol::tree_definition& tree) {
  auto send_warning = [&](std::string_view text) {
    node.host.commands.append(protocol::warning{std::format(
      "supervisor {} in this node's file {}", quote(tree.root), text)});
  };
  if (auto found = definitions_.find(tree.root); found != definitions_.end()) {
    if (found->second != tree.definition)
      send_warning("differs from the cluster's, which stays as it is; only "
                   "'swactorctl apply' changes a cluster tree");
    return;
  }
  try {
    auto root = protocol::unflatten(
      util::decode<std::vector<protocol::flat_spec>>(tree.definition));
    if (root.supervisor() == nullptr || root.name() != tree.root)
      throw util::error_exception{errc::invalid_spec, "it is not a supervisor"};
    util::value_or_throw(trees_.check_added_quota(root));
    nodes_.check_voter_strategies(root);
    supervision::validate_spec(root, context_.config.validation);
    trees_.add_root(root);
    definitions_.emplace(tree.root, tree.definition);
    commits_.stage_change(store::set_definition(tree));
  } catch (const util::error_exception& exception) {
    send_warning(std::format("is refused: {}", exception.what()));
  }
}

supervision::spec_diff
definition_table::compute_diff(const std::vector<child_spec>& roots) {
  // The temporary children of the current definitions have had their one start.
  std::map<std::string, std::string> started_specs;
  for (const auto& root : roots) {
    auto found = definitions_.find(root.name());
    if (found == definitions_.end())
      continue;
    for (const auto& flat :
         util::decode<std::vector<protocol::flat_spec>>(found->second))
      if (flat.options.restart == temporary)
        supervision::for_each_replica(
          protocol::unflatten_one(flat), [&](const child_spec& replica) {
            started_specs[replica.name()] =
              util::encode(protocol::flatten_one(replica));
          });
  }
  auto has_run = [specs = std::move(started_specs)](const child_spec& spec) {
    auto found = specs.find(spec.name());
    return found != specs.end()
           && found->second == util::encode(protocol::flatten_one(spec));
  };
  return {trees_, roots, context_.config.validation, std::move(has_run)};
}

void definition_table::save_definition(const child_spec& root) {
  protocol::tree_definition tree{root.name(),
                                 util::encode(protocol::flatten(root))};
  if (std::exchange(definitions_[tree.root], tree.definition)
      != tree.definition)
    commits_.stage_change(store::set_definition(tree));
}

} // namespace swactor::controller
