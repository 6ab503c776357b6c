#include "runtime/health_checker.hpp"

#include "runtime/error.hpp"
#include "util/assert.hpp"
#include "util/clock.hpp"

#include <format>

namespace swactor::runtime {

namespace {

/// A probe's request id is `slot << serial_bits | serial`.
constexpr unsigned serial_bits = 28;
constexpr uint32_t serial_mask = (1U << serial_bits) - 1;

caf_compat::handle
make_probe_requester(const std::shared_ptr<child_event_queue>& events) {
  auto push_response = [events](caf_compat::mailbox_element_ptr response,
                                caf_compat::execution_context* context) {
    if (!response->mid.is_response())
      return;
    auto id = response->mid.request_id().integer_value();
    child_event result{child_event::kind::probe_answered,
                       static_cast<uint32_t>(id >> serial_bits),
                       id & serial_mask};
    const auto& content = response->content();
    if (content.match_elements<caf::error>())
      result.error = content.get_as<caf::error>(0);
    else if (content.match_elements<bool>() && !content.get_as<bool>(0))
      result.error = to_caf_error(
        util::error{errc::child_failed, "the child answered false"});
    events->push(std::move(result), context);
  };
  return caf_compat::make_inline_actor(events->env->system,
                                       std::move(push_response));
}

} // namespace

health_checker::health_checker(state_machine_actor& owner,
                               std::shared_ptr<child_event_queue> events,
                               failure_handler on_unhealthy)
  : owner_(owner),
    events_(std::move(events)),
    on_unhealthy_(std::move(on_unhealthy)) {}

health_checker::~health_checker() {
  if (requester_)
    caf_compat::end_inline_actor(requester_, {});
}

void health_checker::add(uint32_t slot, caf_compat::handle actor,
                         const health_check& settings, caf::message probe,
                         time_point now) {
  SWACTOR_ASSERT(!states_.contains(slot));
  states_.emplace(slot,
                  probe_state{std::move(actor), &settings, std::move(probe)});
  timers_.set(slot, util::add_saturating(now, settings.interval));
}

void health_checker::remove(uint32_t slot) {
  if (states_.erase(slot) != 0)
    timers_.cancel(slot);
}

void health_checker::on_response(const child_event& response, time_point now) {
  if (auto entry = states_.find(response.slot);
      entry != states_.end() && entry->second.pending_serial != 0
      && entry->second.pending_serial == response.tag)
    record_result(response.slot, entry->second, response.error, now);
}

void health_checker::poll(time_point now) {
  while (auto slot = timers_.pop_due(now)) {
    if (auto& state = states_.at(*slot); state.pending_serial == 0)
      send_probe(*slot, state, now);
    else
      record_result(
        *slot, state,
        to_caf_error(util::error{errc::timeout, "no answer within {}",
                                 to_string(state.settings->timeout)}),
        now);
  }
}

void health_checker::send_probe(uint32_t slot, probe_state& state,
                                time_point now) {
  if (!requester_)
    requester_ = make_probe_requester(events_);
  last_serial_ = last_serial_ % serial_mask + 1;
  state.pending_serial = last_serial_;
  timers_.set(slot, util::add_saturating(now, state.settings->timeout));
  caf_compat::send(
    requester_, state.actor,
    state.probe.empty() ? caf_compat::make_info_request() : state.probe,
    owner_.context(),
    caf::make_message_id(uint64_t{slot} << serial_bits | last_serial_)
      .with_high_priority());
}

void health_checker::record_result(uint32_t slot, probe_state& state,
                                   const caf::error& error, time_point now) {
  state.pending_serial = 0;
  state.failure_count = error ? state.failure_count + 1 : 0;
  // If the actor has exited, its exit reason is more precise than `error`.
  if (state.failure_count < state.settings->failures
      || caf_compat::has_exited(state.actor))
    return timers_.set(slot,
                       util::add_saturating(now, state.settings->interval));
  auto reason = std::format("the child failed {} health probes in a row: {}",
                            state.failure_count, describe(error));
  remove(slot);
  on_unhealthy_(slot, std::move(reason), now);
}

} // namespace swactor::runtime
