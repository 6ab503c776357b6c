#include "coordination/raft/lease_client.hpp"

#include "util/error.hpp"

#include <format>

namespace swactor::coordination::raft {

void lease_client::send_lease_request_if_due(bool should_retry) {
  check_expiry();
  // The lease has expired, whether or not the leader has received the release.
  if (phase_ == phase::releasing
      && ctx_.now - next_request_time_ > ctx_.timers.lease)
    phase_ = phase::left;
  // The last leader is the best target, even if it has timed out.
  const auto& leader = peers_.get_last_leader();
  if (phase_ == phase::lost || phase_ == phase::left
      || ctx_.now < next_request_time_ || !peers_.has_leader_within(forever)
      || (pending_request_term_ == leader.term && !should_retry))
    return;
  if (is_suspended_ && phase_ == phase::holding)
    return;
  auto length = phase_ == phase::releasing || is_suspended_ ? duration{}
                                                            : ctx_.timers.lease;
  ctx_.send(leader.name, lease_request{leader.term, attempt_, id_, length,
                                       ctx_.now.time_since_epoch()});
  pending_request_term_ = leader.term;
  has_sent_request_ = true;
}

void lease_client::on_reply(const lease_reply& reply) {
  check_expiry();
  if (reply.holder != ctx_.self.incarnation
      || reply.request.attempt != attempt_)
    return;
  switch (reply.status) {
    case lease_status::granted:
      on_lease_granted(reply);
      break;
    case lease_status::refused:
      if (phase_ == phase::acquiring) {
        start_next_attempt();
      } else if (phase_ == phase::holding && reply.request.id == id_) {
        phase_ = phase::lost;
        ctx_.events.on_lease_refused(id_);
      }
      break;
    case lease_status::released:
      if (phase_ == phase::releasing)
        phase_ = phase::left;
      else if (phase_ == phase::acquiring && is_suspended_)
        next_request_time_ = never;
      break;
    case lease_status::name_taken:
      if (phase_ == phase::acquiring && !std::exchange(is_name_taken_, true)) {
        auto text = std::format(
          "another running node is named {}: give each node its own name",
          quote(ctx_.self.name));
        if (!has_held_lease_)
          throw util::error_exception{errc::name_taken, text};
        ctx_.log(log_level::error, "{}", text);
      }
      break;
  }
}

void lease_client::on_lease_granted(const lease_reply& reply) {
  time_point send_time{reply.request.send_time};
  if (send_time > ctx_.now || is_suspended_)
    return;
  auto expiry_time =
    ctx_.settings.is_single_node ? never : send_time + ctx_.timers.lease;
  // A new lease that is already within its fencing margin could start no child.
  if (phase_ == phase::acquiring
        ? expiry_time <= ctx_.now + ctx_.timers.get_fencing_margin()
        : phase_ != phase::holding || reply.id != id_
            || expiry_time <= expiry_time_)
    return;
  phase_ = phase::holding;
  has_held_lease_ = true;
  is_name_taken_ = false;
  id_ = reply.id;
  expiry_time_ = expiry_time;
  next_request_time_ = ctx_.settings.is_single_node
                         ? never
                         : send_time + ctx_.timers.get_renewal_interval();
  if (ctx_.now < next_request_time_)
    pending_request_term_ = 0;
  ctx_.events.on_lease_granted(id_, expiry_time_);
}

void lease_client::release_lease(lease_id id) {
  if (id == id_ && (phase_ == phase::holding || phase_ == phase::lost))
    start_next_attempt();
}

void lease_client::leave() {
  is_leaving_ = true;
  // The leader may have started a lease whose grant has not arrived.
  if (phase_ == phase::acquiring)
    start_next_attempt();
  if (!has_sent_request_)
    phase_ = phase::left;
}

void lease_client::set_suspended(bool is_suspended) {
  // A new attempt releases any lease whose grant has not arrived, and makes the
  // replies to earlier requests stale.
  if (std::exchange(is_suspended_, is_suspended) != is_suspended
      && phase_ == phase::acquiring)
    start_next_attempt();
}

void lease_client::start_next_attempt() {
  phase_ = is_leaving_ ? phase::releasing : phase::acquiring;
  ++attempt_;
  id_ = {};
  next_request_time_ = ctx_.now;
  pending_request_term_ = 0;
}

void lease_client::check_expiry() {
  if (phase_ == phase::holding && ctx_.now >= expiry_time_)
    phase_ = phase::lost;
}

} // namespace swactor::coordination::raft
