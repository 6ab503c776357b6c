#include "http/metrics.hpp"

#include "policy/constraint.hpp"
#include "util/utf8.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <format>

namespace swactor::http {

std::string get_unready_reason(const node_health& health) {
  if (health.has_ended)
    return std::format("it has stopped{}{}", health.problem.empty() ? "" : ": ",
                       health.problem);
  if (health.is_stalled)
    return health.problem;
  if (health.is_leaving)
    return "it is leaving";
  if (health.leader.empty())
    return std::format("there is no leader: {}", health.problem);
  if (!health.is_current)
    return "it is catching up with the leader";
  return health.has_lease ? "" : "it has no lease";
}

/// The series of one response.
class metrics_renderer::metrics_page {
public:
  /// Adds a value to the series with these labels.
  using sample_writer = std::function<void(prometheus::Labels, double)>;

  sample_writer add_gauge(std::string_view name, const std::string& help) {
    return add_family(prometheus::BuildGauge(), name, help);
  }

  sample_writer add_counter(std::string_view name, const std::string& help) {
    return add_family(prometheus::BuildCounter(), name, help);
  }

  void add_health(const std::string& node, const node_health& health) {
    add_gauge("ready", "Whether this node is ready, as /readyz says.")(
      {}, get_unready_reason(health).empty());
    add_gauge("has_leader", "Whether this node knows of a leader.")(
      {}, !health.leader.empty());
    add_gauge("is_leader", "Whether this node leads.")({},
                                                       health.leader == node);
    add_gauge("has_lease",
              "Whether this node's lease is valid.")({}, health.has_lease);
    add_counter(
      "log_dropped_total",
      "Log lines that were dropped, because the log was read too slowly.")(
      {}, static_cast<double>(health.dropped_log_lines));
  }

  void add_process(const process_metrics& process) {
    auto drops = add_counter("ref_messages_dropped_total",
                             "Messages that this node's refs have dropped.");
    for (auto [cause, count] :
         {std::pair{"timeout", process.ref_drops.timeout},
          std::pair{"queue_full", process.ref_drops.queue_full},
          std::pair{"unavailable", process.ref_drops.unavailable}})
      drops({{"cause", cause}}, static_cast<double>(count));
    if (!process.identity)
      return;
    auto expiry = add_gauge(
      "certificate_expiry_timestamp_seconds",
      "When this node's certificate or its CA expires, in Unix time.");
    for (auto [label, time] :
         {std::pair{"node", process.identity->certificate.expiry},
          std::pair{"ca", process.identity->ca_expiry}})
      expiry({{"certificate", label}},
             static_cast<double>(time.time_since_epoch().count()));
    add_gauge("revoked_keys", "Revoked keys that this node knows of.")(
      {}, static_cast<double>(process.revoked_key_count));
  }

  void add_events(const event_summary& events) {
    auto by_kind =
      add_counter("events_total", "Events that this node has received.");
    for (auto kind_name : enum_names(event_kind{}))
      if (kind_name != name_of(event_kind::lagged))
        by_kind({{"kind", std::string{kind_name}}}, 0);
    for (auto [kind, count] : events.counts_by_kind)
      if (kind != event_kind::lagged)
        by_kind({{"kind", std::string{name_of(kind)}}},
                static_cast<double>(count));
    add_counter("events_lost_total",
                "Events that were dropped before they were counted.")(
      {}, static_cast<double>(events.lost_count));
  }

  void add_voters(const std::vector<voter_status>& voters) {
    add_gauge("voters", "Nodes that vote.")({},
                                            static_cast<double>(voters.size()));
    add_gauge("voters_reachable", "Voters that can be reached.")(
      {}, static_cast<double>(
            std::ranges::count_if(voters, &voter_status::reachable)));
  }

  void add_nodes(const std::vector<node_status>& nodes) {
    auto state =
      add_gauge("node_state", "Is 1 for the state that a node is in.");
    auto load =
      add_gauge("node_children", "Actors and tasks that a node runs.");
    auto capacity =
      add_gauge("node_resource_capacity", "The resource capacity of a node.");
    auto reserved = add_gauge("node_resource_reserved",
                              "The resources that children reserve.");
    for (const auto& node : nodes) {
      state({{"node", node.name}, {"state", std::string{name_of(node.state)}}},
            1);
      load({{"node", node.name}}, node.load);
      for (const auto& [name, amount] : node.capabilities.resources) {
        prometheus::Labels labels{{"node", node.name}, {"resource", name}};
        capacity(labels, static_cast<double>(amount));
        reserved(labels, static_cast<double>(
                           policy::get_resource_amount(node.reserved, name)));
      }
    }
  }

  std::string serialize() const {
    return prometheus::TextSerializer{}.Serialize(registry_.Collect());
  }

private:
  sample_writer add_family(auto builder, std::string_view name,
                           const std::string& help) {
    auto& metric_family = builder.Name(std::format("swactor_{}", name))
                            .Help(help)
                            .Register(registry_);
    return [&metric_family](prometheus::Labels labels, double value) {
      for (auto& [key, text] : labels)
        text = util::escape_invalid_utf8(text); // Prometheus requires UTF-8.
      metric_family.Add(labels).Increment(value);
    };
  }

  prometheus::Registry registry_;
};

std::string metrics_renderer::render(const node_health& health,
                                     const cluster_status& status, duration age,
                                     const event_summary& events,
                                     const process_metrics& process) {
  metrics_page output;
  output.add_gauge("info", "Names this node, its cluster and its version.")(
    {{"node", node_}, {"cluster", cluster_}, {"version", SWACTOR_VERSION}}, 1);
  output.add_health(node_, health);
  output.add_process(process);
  output.add_events(events);
  output.add_gauge("status_age_seconds",
                   "The age of the series about the cluster.")(
    {}, std::chrono::duration<double>{age}.count());
  output.add_voters(status.voters);
  output.add_nodes(status.nodes);
  add_children(output, status);
  return output.serialize();
}

void metrics_renderer::add_children(metrics_page& output,
                                    const cluster_status& status) {
  auto state = output.add_gauge(
    "child_state", "Is 1 for the state that a declared child is in.");
  auto restarts =
    output.add_counter("child_restarts_total", "Restarts of a declared child.");
  auto children = output.add_gauge(
    "children", "A supervisor's children, with the descendants of added ones.");
  constexpr auto states = enum_names(child_state{});
  std::map<std::string_view, std::array<uint32_t, states.size()>> counts;
  // Maps an added supervisor to its nearest declared ancestor.
  std::unordered_map<std::string_view, std::string_view> owners;
  auto previous_restarts = std::exchange(restarts_, {});
  for (const auto& child : status.trees.children) {
    auto ancestor = owners.find(child.supervisor);
    bool is_root = child.supervisor.empty();
    bool is_added = !is_root && (child.added || ancestor != owners.end());
    std::string_view owner =
      ancestor != owners.end() ? ancestor->second : child.supervisor;
    if (!is_root)
      ++counts[owner].at(std::to_underlying(child.state));
    if (child.is_supervisor() && is_added)
      owners[child.name] = owner;
    else if (child.is_supervisor())
      counts.try_emplace(child.name);
    if (is_added)
      continue;
    auto [last_observed, total] = previous_restarts[child.name];
    // Without a leader, the local count may lag behind the leader's last one.
    if (status.problem.empty() || child.restarts > last_observed) {
      total += child.restarts - std::min(last_observed, child.restarts);
      last_observed = child.restarts;
    }
    restarts_[child.name] = {last_observed, total};
    prometheus::Labels labels{{"child", child.name},
                              {"supervisor", child.supervisor}};
    restarts(labels, static_cast<double>(total));
    labels["state"] = name_of(child.state);
    state(labels, 1);
  }
  for (const auto& [supervisor, by_state] : counts)
    for (size_t index = 0; index < states.size(); ++index)
      children({{"supervisor", std::string{supervisor}},
                {"state", std::string{states[index]}}},
               by_state[index]);
}

} // namespace swactor::http
