#include "http/router.hpp"

#include "http/assets.hpp"
#include "node/node_access_control.hpp"
#include "runtime/error.hpp"
#include "json/conversions.hpp"

namespace swactor::http {

namespace {

constexpr std::string_view json_type = "application/json";

std::shared_ptr<const std::string> make_shared_body(std::string body) {
  return std::make_shared<std::string>(std::move(body));
}

response make_health_response(std::string_view problem) {
  return problem.empty() ? response::make_text(200, "ok")
                         : response::make_text(503, problem);
}

/// Responds with 503 if `executor` is full, and with 500 if `make_response`
/// throws.
void respond_async(util::background_executor& executor,
                   const responder& respond,
                   std::function<response()> make_response) {
  auto task = [respond, make_response = std::move(make_response)] {
    try {
      respond(make_response());
    } catch (const std::exception& exception) {
      respond(response::make_text(500, exception.what()));
    }
  };
  if (!executor.try_post(std::move(task)))
    respond(response::make_text(503, "too many requests are waiting"));
}

} // namespace

router::router(node_control node, std::string cluster_name)
  : node_(std::move(node)),
    cluster_name_(std::move(cluster_name)),
    metrics_(node_.name(), cluster_name_) {}

router::~router() {
  // An executor detaches a running task, which would then outlive this object.
  for (auto* executor : {&explain_executor_, &status_executor_}) {
    executor->close();
    while (!executor->wait_until_idle(server::response_timeout))
      continue;
  }
}

void router::handle_request(const request& incoming, const responder& respond) {
  constexpr std::string_view query_prefix = "name=";
  if (incoming.is_anonymous)
    respond(get_anonymous_response(incoming.path));
  else if (incoming.path == "/metrics")
    respond_async(status_executor_, respond,
                  [this] { return render_metrics(); });
  else if (incoming.path == "/api/status")
    respond_async(status_executor_, respond,
                  [this] { return render_status(); });
  else if (incoming.path == "/api/explain"
           && incoming.query.starts_with(query_prefix))
    respond_async(explain_executor_, respond,
                  [this, name = incoming.query.substr(query_prefix.size())] {
                    return render_explanation(name);
                  });
  else
    respond(get_immediate_response(incoming.path));
}

response router::get_immediate_response(const std::string& path) const {
  if (path == "/readyz")
    return make_health_response(get_unready_reason(node_.health()));
  if (path == "/healthz") {
    auto health = node_.health();
    return make_health_response(
      health.has_ended || health.is_stalled ? get_unready_reason(health) : "");
  }
  for (const auto& file : get_assets())
    if (file.path == path)
      return {.content_type = file.content_type,
              .body = make_shared_body(std::string{file.content})};
  return response::make_text(404, "try /, /metrics, /healthz or /readyz");
}

response router::get_anonymous_response(const std::string& path) const {
  if (path != "/healthz" && path != "/readyz")
    return response::make_text(
      403, "only /healthz and /readyz need no client certificate");
  // The reason may name nodes and addresses.
  return make_health_response(
    get_immediate_response(path).status == 200 ? "" : "unavailable");
}

process_metrics router::get_process_metrics() const {
  const auto& access = node_impl::get_node_access(node_);
  return {access.get_identity(), access.get_policy()->get_revoked_key_count(),
          node_.get_ref_drop_counts()};
}

response router::render_metrics() {
  auto [status, fetch_time] = status_cache_.get_snapshot();
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = make_shared_body(metrics_.render(
            node_.health(), *status, boot_clock::now() - fetch_time,
            get_events(), get_process_metrics()))};
}

response router::render_status() {
  auto [status, fetch_time] = status_cache_.get_snapshot();
  if (std::exchange(status_fetch_time_, fetch_time) != fetch_time) {
    auto document = json::to_json(*status);
    document["node"] = node_.name();
    document["cluster"] = cluster_name_;
    document["events"] = json::to_json(get_events().timeline);
    status_body_ = make_shared_body(json::format_line(document));
  }
  return {.content_type = json_type,
          .body = status_body_,
          .age = boot_clock::now() - fetch_time};
}

response router::render_explanation(const std::string& name) const {
  auto result = node_.explain(name);
  if (!result)
    return response::make_text(result.error() == errc::no_such_child ? 404
                                                                     : 503,
                               describe(result.error()));
  return {.content_type = json_type,
          .body = make_shared_body(json::format_line(json::to_json(*result)))};
}

cluster_status router::fetch_status() const {
  auto status = node_.cluster_status();
  if (!status)
    return {{}, describe(status.error()), {}, {}, {}};
  return std::move(*status);
}

event_summary router::get_events() const {
  std::scoped_lock lock{events_mutex_};
  return events_;
}

void router::poll_events(const std::stop_token& stop) {
  // This timeout also bounds how long the thread takes to stop.
  constexpr duration poll_timeout = std::chrono::milliseconds{500};
  while (!stop.stop_requested() && !node_.health().has_ended) {
    if (auto events = node_.history(events_.last_serial, poll_timeout)) {
      std::scoped_lock lock{events_mutex_};
      events_.add_events(*events);
    } else {
      std::this_thread::sleep_for(poll_timeout / 10);
    }
  }
}

} // namespace swactor::http
