#include "worker/lease_guard.hpp"

#include "coordination/ids.hpp"
#include "util/assert.hpp"

#include <algorithm>
#include <utility>

namespace swactor::worker {

void lease_guard::grant(coordination::lease_id id, time_point end,
                        time_point now) {
  std::scoped_lock guard{mutex_};
  if (id_ == coordination::lease_id{}) {
    id_ = id;
    end_ = end;
  } else if (id == id_ && is_valid_locked(now) && end > end_) {
    end_ = end;
    if (child_count_ > 0)
      update_kill_deadline();
  }
}

void lease_guard::expire(coordination::lease_id id) {
  std::scoped_lock guard{mutex_};
  has_expired_ = has_expired_ || (id == id_ && id != coordination::lease_id{});
}

coordination::lease_id lease_guard::get_lease_id() const {
  std::scoped_lock guard{mutex_};
  return id_;
}

bool lease_guard::is_valid(coordination::lease_id id, time_point now) const {
  std::scoped_lock guard{mutex_};
  return id == id_ && is_valid_locked(now);
}

bool lease_guard::try_add_child(coordination::lease_id id, time_point now) {
  std::scoped_lock guard{mutex_};
  if (id != id_ || !is_valid_locked(now))
    return false;
  if (++child_count_ == 1)
    update_kill_deadline();
  return true;
}

void lease_guard::remove_child() {
  std::scoped_lock guard{mutex_};
  SWACTOR_ASSERT(child_count_ > 0);
  if (--child_count_ == 0)
    update_kill_deadline();
}

lease_guard::lease_action lease_guard::take_action(time_point now) {
  std::scoped_lock guard{mutex_};
  if (id_ == coordination::lease_id{} || is_valid_locked(now))
    return {};
  if (!std::exchange(is_fencing_, true)) {
    // Only a process with cooperative fencing can wake with children after
    // their successors may have started. An exit prevents nothing by then, so
    // the children get one margin to stop.
    if (end_ != never)
      abort_time_ = now - get_abort_margin() > end_ ? now + fencing_margin_
                                                    : end_ - get_abort_margin();
    return {lease_action::kind::fence, id_};
  }
  if (child_count_ == 0) {
    has_expired_ = is_fencing_ = false;
    abort_time_ = never;
    return {lease_action::kind::release, std::exchange(id_, {})};
  }
  if (now < abort_time_)
    return {};
  abort_time_ = never;
  return {lease_action::kind::abort, id_};
}

time_point lease_guard::get_next_deadline() const {
  std::scoped_lock guard{mutex_};
  if (id_ == coordination::lease_id{} || end_ == never)
    return never;
  return is_fencing_ ? abort_time_ : end_ - fencing_margin_;
}

bool lease_guard::is_valid_locked(time_point now) const {
  if (id_ == coordination::lease_id{})
    return false;
  has_expired_ = has_expired_ || now >= end_ - fencing_margin_;
  return !has_expired_;
}

void lease_guard::update_kill_deadline() const {
  if (set_kill_deadline_ && end_ != never)
    set_kill_deadline_(child_count_ > 0 ? end_ : never);
}

} // namespace swactor::worker
