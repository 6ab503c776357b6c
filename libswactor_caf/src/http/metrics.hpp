#pragma once

#include "http/event_summary.hpp"
#include "security/credentials.hpp"
#include "swactor/name_info.hpp"

#include <unordered_map>

namespace swactor::http {

/// Returns why a node is not ready, or "" if it is ready.
std::string get_unready_reason(const node_health& health);

/// The metrics of the local process that `node_health` does not contain.
struct process_metrics {
  /// Empty without TLS.
  std::optional<security::tls_identity> identity{};
  size_t revoked_key_count = 0;
  ref_drop_counts ref_drops{};
};

/// Renders the Prometheus text format. A child that was added at run time, such
/// as a pool member, has no series of its own, which bounds the cardinality.
class metrics_renderer {
public:
  metrics_renderer(std::string node, std::string cluster)
    : node_(std::move(node)), cluster_(std::move(cluster)) {}

  std::string render(const node_health& health, const cluster_status& status,
                     duration age, const event_summary& events,
                     const process_metrics& process = {});

private:
  /// Keeps the exported counter monotonic. A child's own restart count can
  /// decrease, for example when the child is removed and declared again.
  struct restart_counter {
    uint32_t last_observed = 0;
    uint64_t total = 0;
  };

  class metrics_page;

  void add_children(metrics_page& output, const cluster_status& status);

  std::string node_;
  std::string cluster_;
  std::unordered_map<std::string, restart_counter> restarts_;
};

} // namespace swactor::http
