#include "controller/apply_operation.hpp"

#include "supervision/spec_validator.hpp"
#include "util/assert.hpp"
#include "util/strings.hpp"

#include <set>

namespace swactor::controller {

namespace {

/// Returns the type of a child or of a pool's model, or "".
const std::string& get_child_type(const child_spec& spec) {
  const auto* supervisor = spec.supervisor();
  return (supervisor && supervisor->pool_model() ? *supervisor->pool_model()
                                                 : spec)
    .options()
    .type;
}

void check_child_types(const child_spec& spec,
                       const std::set<std::string>& types) {
  if (const auto& type = get_child_type(spec);
      !type.empty() && !types.contains(type))
    throw util::error_exception{
      errc::invalid_spec, "{}: no node knows the type {}{}", quote(spec.name()),
      quote(type),
      util::format_suggestion(type, {types.upper_bound(""), types.end()})};
  if (const auto* supervisor = spec.supervisor())
    for (const auto& child : supervisor->children())
      check_child_types(child, types);
}

} // namespace

void apply_operation::start_command(
  const reply_address& requester, const protocol::apply_request& request) try {
  if (pending_)
    throw util::error_exception{
      errc::unavailable, "an earlier apply still waits for children to stop"};
  auto roots = validate_roots(request.roots);
  if (request.is_dry_run)
    commits_.send_response(requester,
                           definitions_.compute_diff(roots).get_changes());
  else
    pending_ = {requester, std::move(roots)};
} catch (const util::error_exception& exception) {
  commits_.send_response(requester, {exception.get_error()});
}

std::vector<child_spec>
apply_operation::validate_roots(std::vector<protocol::flat_spec> specs) const {
  const auto& validation = context_.config.validation;
  std::set<std::string> types;
  for (const auto& node : nodes_.get_entries())
    types.insert_range(node.capabilities.child_types);
  // A type that is in use stays valid while all of its nodes are down. `add`
  // accepts any type, so an added child counts only once it has started.
  for (supervision::child_id id = 0; id < assignments_.get_slot_count(); ++id)
    if (const auto& child = trees_.get_child(id);
        child.is_declared || child.token != fencing_token{})
      types.insert(get_child_type(child.spec));
  for (auto& flat : specs)
    if (flat.supervisor)
      flat.supervisor->strategy =
        validation.strategies.canonical(flat.supervisor->strategy);
  auto roots = protocol::unflatten_all(specs);
  check_quota(roots);
  for (const auto& root : roots) {
    if (root.supervisor() == nullptr)
      throw util::error_exception{errc::invalid_spec, "{} is not a supervisor",
                                  quote(root.name())};
    supervision::validate_spec(root, validation);
    nodes_.check_voter_strategies(root);
    check_child_types(root, types);
    names_.check_unclaimed(root);
  }
  return roots;
}

void apply_operation::check_quota(const std::vector<child_spec>& roots) const {
  supervision::quota_meter meter;
  auto total = trees_.get_quota_usage();
  // An added child stays only while its supervisor does. Counting it in either
  // case gives an upper bound.
  auto subtract_declared =
    [&total, &meter, &trees = trees_](this const auto& self,
                                      const supervision::child& child) -> void {
    if (child.is_declared)
      total -= meter.measure_child(child.spec);
    if (child.supervisor)
      for (auto id = child.supervisor->first_child; id != supervision::no_child;
           id = trees.get_child(id).next_sibling)
        self(trees.get_child(id));
  };
  std::set<std::string_view> replaced_roots;
  for (const auto& root : roots) {
    total += meter.measure_tree(root);
    if (const auto* current = trees_.find_child(root.name());
        current != nullptr && trees_.get_depth(*current) == 0
        && replaced_roots.insert(root.name()).second)
      subtract_declared(*current);
  }
  util::value_or_throw(supervision::check_quota(total));
}

void apply_operation::run_next_phase() try {
  SWACTOR_ASSERT(is_runnable());
  auto& apply = *pending_;
  if (context_.is_stopping)
    throw util::error_exception{errc::not_running, "the node is stopping"};
  if (apply.removal_error)
    throw util::error_exception{apply.removal_error};
  // Children may have been added during the removals.
  if (apply.has_removals)
    check_quota(apply.roots);
  auto diff = definitions_.compute_diff(apply.roots);
  if (!apply.has_removals)
    apply.changes = diff.get_changes();
  for (const auto& siblings : diff.get_removals()) {
    apply.has_removals = true;
    apply.pending_removal_count += siblings.size();
    trees_.remove_siblings(
      siblings,
      [&apply](const util::error& error) {
        SWACTOR_ASSERT(apply.pending_removal_count > 0);
        --apply.pending_removal_count;
        if (error)
          apply.removal_error = error;
      },
      context_.now);
  }
  if (!diff.get_removals().empty())
    return;
  diff.apply(context_.now);
  for (const auto& root : apply.roots)
    definitions_.save_definition(root);
  commits_.send_response(apply.requester, std::move(apply.changes));
  pending_.reset();
} catch (const util::error_exception& exception) {
  commits_.send_response(
    pending_->requester,
    {util::error{exception.get_error().code, "{}{}", exception.what(),
                 pending_->has_removals
                   ? "; some children may already be removed, but no additions "
                     "or updates were applied"
                   : ""}});
  pending_.reset();
}

} // namespace swactor::controller
