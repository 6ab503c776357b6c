#include "swactor/node_control.hpp"

#include "node/command_router.hpp"
#include "node/host_inbox.hpp"
#include "node/node_context.hpp"
#include "runtime/blocking_call.hpp"
#include "runtime/error.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"

#include <future>

namespace swactor {

namespace {

/// Returns a `caf::expected<Value>`, or a `caf::error` if `Value` is `void`.
template <class Request, class Value = Request::response>
auto execute_request(const control& node, Request request) {
  auto result = protocol::to_typed_result<Request>(
    node_impl::decode_result(runtime::request_library_actor(
      node.handle(),
      caf::make_message(detail::command_atom_v, protocol::protocol_version,
                        util::encode(protocol::command{std::move(request)})))));
  if constexpr (std::is_void_v<Value>)
    return runtime::to_caf_error(result.error_or({}));
  else if (result)
    return caf::expected<Value>{static_cast<Value&&>(*result)};
  else
    return caf::expected<Value>{runtime::to_caf_error(result.error())};
}

caf::expected<std::vector<tree_change>>
apply_roots(const control& node, const std::vector<supervisor_spec>& roots,
            bool is_dry_run) try {
  return execute_request(
    node, protocol::apply_request{protocol::flatten_all(roots), is_dry_run});
} catch (const util::error_exception& cause) {
  return runtime::to_caf_error(cause.get_error());
}

} // namespace

node_control::node_control(std::shared_ptr<node_impl::node_context> context)
  : swactor::control(caf::actor_cast<caf::actor>(
                       context->actors.get_handle<node_impl::registry_inbox>()),
                     context->env),
    context_(std::move(context)) {}

const std::string& node_control::name() const noexcept {
  return context_->self.name;
}

caf::error node_control::wait_until_joined(duration timeout) const {
  if (auto error = runtime::check_may_block(timeout))
    return error;
  auto state = context_->lifecycle.wait(timeout, [](const auto& progress) {
    return progress.has_started || progress.failure;
  });
  if (state.failure || state.has_started)
    return runtime::to_caf_error(state.failure);
  if (state.has_ended)
    return runtime::to_caf_error(
      util::error{errc::not_running, "the node has stopped"});
  auto view = context_->health.get_view();
  return runtime::to_caf_error(util::error{
    errc::timeout, "the node has not joined within {}: {}", to_string(timeout),
    view.leader.empty() ? view.no_leader_reason : "the leader is taking over"});
}

caf::expected<name_info> node_control::claim_name(std::string name,
                                                  any_actor actor) const {
  auto response = runtime::request_library_actor(
    actor_,
    caf::make_message(register_atom_v, std::move(name), std::move(actor)));
  if (!response)
    return std::move(response.error());
  return response->get_as<name_info>(0);
}

caf::error node_control::unregister_name(std::string name) const {
  return send_command(actor_,
                      caf::make_message(unregister_atom_v, std::move(name)));
}

caf::error node_control::sync_names() const {
  return execute_request(*this, protocol::sync_request{});
}

caf::expected<cluster_status> node_control::cluster_status() const {
  return execute_request(*this, protocol::status_request{});
}

node_health node_control::health() const {
  auto view = context_->health.get_view();
  auto progress = context_->lifecycle.wait({}, [](auto&) { return true; });
  const auto& lease = context_->lease;
  bool has_ended = progress.has_ended || progress.failure;
  auto stall = has_ended
                 ? std::string{}
                 : context_->health.describe_stall(context_->timers.lease);
  const auto& log = context_->log_queue;
  return {.leader = view.leader,
          .is_current = context_->health.is_current,
          .has_lease = lease.is_valid(lease.get_lease_id(), boot_clock::now()),
          .is_leaving = context_->health.is_leaving,
          .has_ended = has_ended,
          .problem = progress.failure ? progress.failure.message
                     : stall.empty()  ? view.no_leader_reason
                                      : stall,
          .is_stalled = !stall.empty(),
          .dropped_log_lines = log ? log->get_dropped_count() : 0};
}

caf::expected<explanation> node_control::explain(std::string name) const {
  return execute_request<protocol::explain_request, explanation>(
    *this, {std::move(name)});
}

caf::error node_control::drain(std::string node) const {
  return execute_request(*this, protocol::drain_request{std::move(node)});
}

caf::error node_control::undrain(std::string node) const {
  return execute_request(*this, protocol::undrain_request{std::move(node)});
}

caf::error node_control::forget(std::string node) const {
  return execute_request(*this, protocol::forget_request{std::move(node)});
}

caf::expected<std::vector<tree_change>>
node_control::apply(const std::vector<supervisor_spec>& roots) const {
  return apply_roots(*this, roots, /*is_dry_run=*/false);
}

caf::expected<std::vector<tree_change>>
node_control::plan(const std::vector<supervisor_spec>& roots) const {
  return apply_roots(*this, roots, /*is_dry_run=*/true);
}

caf::error node_control::advertise(label_map labels,
                                   resource_map resources) const try {
  if (auto error = runtime::check_may_block())
    return error;
  auto promise = std::make_shared<node_impl::host_inbox::result_promise>();
  auto future = promise->get_future();
  context_->post(&node_impl::host_inbox::set_capabilities, std::move(labels),
                 std::move(resources), std::move(promise));
  auto result = future.get();
  return result ? caf::error{} : runtime::to_caf_error(result.error());
} catch (const std::future_error&) {
  // The host has quit, and the promise was destroyed with the message.
  return runtime::to_caf_error(
    util::error{errc::not_running, "the node has stopped"});
}

caf::expected<std::vector<recorded_event>>
node_control::history(uint64_t after, duration wait) const {
  return execute_request(*this, protocol::events_request{after, wait});
}

} // namespace swactor
