#include "controller/child_placer.hpp"

#include "util/error.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <format>

namespace swactor::controller {

namespace {

/// See `placement::candidate_node::unavailable_reason`.
std::string_view get_unavailable_reason(const node_entry& node,
                                        bool is_draining) {
  if (!node.is_reachable)
    return node.lease ? "is unreachable" : "is down";
  if (node.lease && node.lease->holder.incarnation != node.member.incarnation)
    return "waits for the lease of its previous incarnation to expire";
  if (!node.advertisement)
    return "has not joined yet";
  if (is_draining)
    return "is draining";
  return node.advertisement->rejects_starts ? "could not renew its lease" : "";
}

} // namespace

placement::selection
child_placer::place_child(const supervision::child& child) {
  auto& reservation = assignments_[child.id].reservation;
  const auto& requirements = get_requirements(child);
  auto previous = reservation;
  bool has_freed_capacity = scheduler_.release(reservation);
  auto selection =
    get_scheduler().select_node(child.get_name(), *requirements, child.node);
  if (has_freed_capacity
      && (selection.node != previous.node
          || requirements != previous.requirements))
    trees_.retry_pending_after_release();
  if (selection.node != nullptr)
    reservation = scheduler_.reserve(*selection.node, requirements);
  return selection;
}

placement::reservation
child_placer::reserve_running(node_entry& node, const supervision::child* child,
                              const resource_map& resources) {
  // The spec may have changed since the instance started.
  auto options = child != nullptr ? child->spec.options() : child_options{};
  options.resources = resources;
  return scheduler_.reserve(
    node, scheduler_.get_requirements(
            options, child != nullptr ? get_group(*child) : ""));
}

void child_placer::release_reservation(placement::reservation& reservation) {
  if (scheduler_.release(reservation))
    trees_.retry_pending_after_release();
}

void child_placer::update_availability(node_entry& node, bool is_draining) {
  node.unavailable_reason = get_unavailable_reason(node, is_draining);
  is_node_list_stale_ = true;
  trees_.retry_pending();
}

void child_placer::erase_expired_nodes() {
  if (std::ranges::none_of(nodes_.get_entries(), [this](const auto& node) {
        return nodes_.is_expired(node);
      }))
    return;
  std::set<const std::string*> referenced;
  for (supervision::child_id id = 0; id < assignments_.get_slot_count(); ++id)
    referenced.insert(trees_.get_child(id).node);
  nodes_.erase_expired_entries(referenced);
  is_node_list_stale_ = true;
}

protocol::result_of<protocol::explain_request>
child_placer::explain_placement(const std::string& name) {
  const auto* child = trees_.find_child(name);
  if (child == nullptr) {
    auto replica = name + "-0";
    return std::unexpected{util::error{
      errc::no_such_child, "there is no child named {}{}", quote(name),
      trees_.find_child(replica)
        ? std::format("; did you mean {}?", quote(replica))
        : ""}};
  }
  if (child->supervisor)
    return std::unexpected{util::error{
      errc::invalid_argument,
      "{} is a supervisor, and supervisors run on the leader", quote(name)}};
  return protocol::placement_report{
    {trees_.get_status(*child, context_.now),
     get_scheduler().explain_placement(name, *get_requirements(*child),
                                       assignments_[child->id].reservation)}};
}

placement::scheduler& child_placer::get_scheduler() {
  if (std::exchange(is_node_list_stale_, false)) {
    std::vector<placement::candidate_node*> candidates;
    candidates.reserve(nodes_.get_entries().size());
    for (auto& node : nodes_.get_entries())
      candidates.push_back(&node);
    scheduler_.set_nodes(std::move(candidates));
  }
  return scheduler_;
}

std::string_view
child_placer::get_group(const supervision::child& child) const {
  if (const auto& group = child.spec.options().replica_of; !group.empty())
    return group;
  const auto& parent = trees_.get_child(child.parent);
  return (parent.spec.supervisor()->pool_model() ? parent : child).get_name();
}

const placement::requirements_ptr&
child_placer::get_requirements(const supervision::child& child) {
  auto& cached = assignments_[child.id].requirements;
  if (!cached)
    cached =
      scheduler_.get_requirements(child.spec.options(), get_group(child));
  return cached;
}

} // namespace swactor::controller
