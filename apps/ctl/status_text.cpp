#include "ctl/status_text.hpp"

#include "ctl/terminal.hpp"
#include "policy/constraint.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <format>
#include <unordered_map>

namespace swactor::cli {

namespace {

cell make_state_cell(node_state state) {
  if (state == node_state::down)
    return {name_of(state), color::red};
  return {name_of(state),
          state == node_state::up ? color::green : color::yellow};
}

cell make_state_cell(child_state state) {
  if (state == child_state::running)
    return {name_of(state), color::green};
  if (state == child_state::failed)
    return {name_of(state), color::red};
  return {name_of(state), is_inactive(state) ? color::faint : color::yellow};
}

/// Formats the two largest units of `time`, such as `3h07m`.
std::string format_uptime(duration time) {
  auto seconds = time / std::chrono::seconds{1};
  if (seconds < 60)
    return std::format("{}s", seconds);
  if (seconds < 3600)
    return std::format("{}m{:02}s", seconds / 60, seconds % 60);
  if (seconds < 86400)
    return std::format("{}h{:02}m", seconds / 3600, seconds / 60 % 60);
  return std::format("{}d{:02}h", seconds / 86400, seconds / 3600 % 24);
}

std::string format_resources(const node_status& node) {
  std::vector<std::string> parts;
  for (const auto& [name, total] : node.capabilities.resources)
    parts.push_back(
      std::format("{} {}/{}", name,
                  policy::get_resource_amount(node.reserved, name), total));
  return util::join(parts);
}

std::string format_labels(const node_status& node) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : node.capabilities.labels)
    parts.push_back(std::format("{}={}", key, value));
  return util::join(parts, " ");
}

std::string get_role(const node_status& node, const cluster_status& status) {
  if (node.name == status.leader)
    return "leader";
  auto is_voter =
    std::ranges::contains(status.voters, node.name, &voter_status::name);
  return is_voter ? "voter" : "";
}

cell make_reason_cell(const child_status& child) {
  if (!child.reason.empty() || child.last_exit.empty())
    return child.reason;
  return {std::format("last exit: {}", child.last_exit), color::faint};
}

} // namespace

std::string format_nodes(const cluster_status& status) {
  table nodes{"NODE", "ADDRESS",   "STATE", "ROLE",
              "LOAD", "RESOURCES", "LABELS"};
  for (const auto& node : status.nodes)
    nodes.add_row({node.name, to_string(node.address),
                   make_state_cell(node.state), get_role(node, status),
                   status.problem.empty() ? std::to_string(node.load) : "",
                   format_resources(node), format_labels(node),
                   node.reason == std::format("is {}", name_of(node.state))
                     ? ""
                     : node.reason});
  return nodes.render();
}

std::string format_trees(const cluster_status& status) {
  struct branch {
    /// The prefix of the rows of a supervisor's children.
    std::string indent;
    const child_status* last_child = nullptr;
  };
  std::unordered_map<std::string_view, branch> branches;
  for (const auto& child : status.trees.children)
    branches[child.supervisor].last_child = &child;
  table rows{"NAME", "STATE", "NODE", "UPTIME", "RESTARTS", "REASON"};
  for (const auto& child : status.trees.children) {
    std::string prefix;
    if (!child.supervisor.empty()) {
      const auto& [indent, last_child] = branches[child.supervisor];
      prefix = indent + (&child == last_child ? "└─ " : "├─ ");
      if (auto own_branch = branches.find(child.name);
          own_branch != branches.end())
        own_branch->second.indent =
          indent + (&child == last_child ? "   " : "│  ");
    }
    // Only the leader knows uptimes.
    bool has_uptime =
      child.state == child_state::running && status.problem.empty();
    rows.add_row({prefix + child.name, make_state_cell(child.state), child.node,
                  has_uptime ? format_uptime(child.uptime) : "",
                  std::to_string(child.restarts), make_reason_cell(child)});
  }
  return rows.render();
}

std::string format_voters(const cluster_status& status) {
  table voters{"VOTER", "ADDRESS", "STATE"};
  for (const auto& voter : status.voters) {
    const char* role = voter.name == status.leader ? "leader" : "reachable";
    voters.add_row({voter.name, to_string(voter.address),
                    voter.reachable ? cell{role, color::green}
                                    : cell{"unreachable", color::red}});
  }
  return voters.render();
}

} // namespace swactor::cli
