#pragma once

#include "http/metrics.hpp"
#include "http/server.hpp"
#include "http/status_cache.hpp"
#include "swactor/node_control.hpp"
#include "util/background_executor.hpp"

#include <mutex>
#include <thread>

namespace swactor::http {

/// Maps each path to its response. Health checks never block, the status waits
/// briefly for the leader, and an explanation delays only other explanations.
class router {
public:
  router(node_control node, std::string cluster_name);

  /// Discards the queued requests, and waits for the running ones.
  ~router();

  void handle_request(const request& incoming, const responder& respond);

private:
  /// One running request, and a queue for half of the server's connections.
  static constexpr size_t executor_capacity = 1 + server::max_connections / 2;

  response get_immediate_response(const std::string& path) const;
  response get_anonymous_response(const std::string& path) const;
  process_metrics get_process_metrics() const;
  response render_metrics();
  response render_status();
  response render_explanation(const std::string& name) const;

  cluster_status fetch_status() const;
  event_summary get_events() const;
  void poll_events(const std::stop_token& stop);

  node_control node_;
  std::string cluster_name_;

  mutable std::mutex events_mutex_;
  event_summary events_;

  // Only the thread of `status_executor_` uses these.
  metrics_renderer metrics_;
  time_point status_fetch_time_ = never;
  std::shared_ptr<const std::string> status_body_;

  // These own threads, so they are declared last and destroyed first.
  status_cache status_cache_{[this] { return fetch_status(); }};
  util::background_executor status_executor_{executor_capacity};
  util::background_executor explain_executor_{executor_capacity};
  std::jthread event_thread_{
    [this](const std::stop_token& stop) { poll_events(stop); }};
};

} // namespace swactor::http
