#include "controller/drain_controller.hpp"

#include "util/clock.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <ranges>

namespace swactor::controller {

void drain_controller::drain_node(const reply_address& requester,
                                  const std::string& name) {
  auto* node = nodes_.is_recorded(name) ? &nodes_.get_or_create_entry(name)
                                        : nodes_.find_entry(name);
  if (node == nullptr || node->is_forgotten) {
    std::vector<std::string_view> names;
    for (const auto& entry : nodes_.get_entries())
      names.emplace_back(entry.name);
    return commits_.send_response(
      requester,
      {util::error{errc::unknown_name, "there is no node {}{}", quote(name),
                   util::format_suggestion(name, names)}});
  }
  if (drained_nodes_.insert(name).second)
    commits_.stage_change(store::set_drained(name, true));
  node->drain.requests_.push_back(requester);
  placer_.update_availability(*node, true);
  evict_children(*node);
}

std::expected<void, util::error>
drain_controller::undrain_node(const std::string& name) {
  auto* node = nodes_.find_entry(name);
  if (!erase_drain(name) && node == nullptr && !nodes_.is_recorded(name))
    return std::unexpected{
      util::error{errc::unknown_name, "there is no node {}", quote(name)}};
  if (node != nullptr) {
    node->drain.deadline_ = never;
    complete_requests(*node, {errc::refused,
                              "node {} was undrained before it was empty",
                              quote(name)});
    placer_.update_availability(*node, is_draining(*node));
  }
  return {};
}

bool drain_controller::erase_drain(const std::string& name) {
  if (drained_nodes_.erase(name) == 0)
    return false;
  commits_.stage_change(store::set_drained(name, false));
  return true;
}

void drain_controller::evict_children(node_entry& node) {
  for (auto [token, id] : node.children.get_instances())
    trees_.evict_child(id, "its node is draining", context_.now);
  // A node that is shutting down enforces its own deadline.
  if (drained_nodes_.contains(node.name) && node.advertisement)
    node.drain.deadline_ = std::min(
      node.drain.deadline_,
      util::add_saturating(context_.now, node.advertisement->drain_deadline));
}

void drain_controller::advance_drains() {
  for (auto& node : nodes_.get_entries())
    advance_drain(node);
}

void drain_controller::advance_drain(node_entry& node) {
  const auto& instances = node.children.get_instances();
  if (context_.now >= node.drain.deadline_) {
    node.drain.deadline_ = never;
    for (auto [token, id] : instances)
      if (const auto& child = trees_.get_child(id);
          child.spec.options().restart == temporary)
        trees_.stop_child(
          child.get_name(), [](const util::error&) {}, context_.now);
  }
  if (instances.empty() && std::exchange(node.drain.needs_ack_, false)) {
    node.host.commands.append(protocol::drain_ack{});
    // The node may be this leader, and may exit on the acknowledgement.
    publisher_.reset_throttle();
  }
  if (node.drain.requests_.empty())
    return;
  util::error result;
  for (auto [token, id] : instances) {
    const auto& child = trees_.get_child(id);
    if (!child.is_stuck)
      return;
    result = util::error{errc::stuck, "{} is {}", quote(child.get_name()),
                         child.reason};
  }
  complete_requests(node, result);
}

void drain_controller::complete_requests(node_entry& node,
                                         const util::error& result) {
  for (const auto& requester : std::exchange(node.drain.requests_, {}))
    commits_.send_response(requester, {result});
}

time_point drain_controller::get_next_deadline() const {
  auto deadline = never;
  for (const auto& node : nodes_.get_entries())
    if (node.is_reachable)
      deadline = std::min(deadline, node.drain.deadline_);
  return deadline;
}

} // namespace swactor::controller
