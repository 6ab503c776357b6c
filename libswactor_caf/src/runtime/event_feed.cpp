#include "runtime/event_feed.hpp"

#include "caf_compat/core.hpp"
#include "runtime/blocking_call.hpp"
#include "runtime/error.hpp"
#include "swactor/messages.hpp"
#include "util/error.hpp"

namespace swactor {

namespace runtime {

void event_feed::push(std::span<const event> events) {
  std::unique_lock guard{mutex_};
  for (const auto& pushed : events) {
    if (pushed.kind == event_kind::lagged) {
      events_.clear();
      skipped_count_ += pushed.lost;
    } else {
      events_.push(pushed);
    }
  }
  wake_readers(guard);
}

void event_feed::close() {
  std::unique_lock guard{mutex_};
  is_closed_ = true;
  wake_readers(guard);
}

void event_feed::wake_readers(std::unique_lock<std::mutex>& guard) {
  auto idle_readers = std::exchange(idle_readers_, {});
  guard.unlock();
  changed_.notify_all();
  for (const auto& entry : idle_readers)
    if (auto reader = entry.second.lock())
      reader->send_next(false);
}

event_reader::event_reader(std::shared_ptr<event_feed> source)
  : feed(std::move(source)) {
  std::scoped_lock guard{feed->mutex_};
  id_ = ++feed->last_reader_id_;
  next_serial_ = feed->get_end_serial();
}

caf::expected<event> event_reader::wait(duration timeout) {
  std::unique_lock guard{feed->mutex_};
  feed->changed_.wait_for(guard, caf_compat::clamp_timeout(timeout), [this] {
    return feed->is_closed_ || has_unread_events();
  });
  if (has_unread_events())
    return pop_event();
  if (feed->is_closed_)
    return to_caf_error(
      util::error{errc::closed, "the event stream is closed"});
  return to_caf_error(util::error{
    errc::timeout, "no event was received within {}", to_string(timeout)});
}

event event_reader::pop_event() {
  auto first_serial = feed->skipped_count_ + feed->events_.get_dropped_count(0);
  if (next_serial_ < first_serial)
    return {.kind = event_kind::lagged,
            .lost = first_serial - std::exchange(next_serial_, first_serial)};
  return feed->events_.get_events(next_serial_++ - feed->skipped_count_)
    .front();
}

void event_reader::forward_to(const caf_compat::handle& actor) {
  actor_ = actor;
  requester_ = caf_compat::make_inline_actor(
    *actor->home_system,
    [self = shared_from_this()](caf_compat::mailbox_element_ptr response,
                                caf_compat::execution_context*) {
      if (response->mid.is_response())
        self->send_next(true);
    });
  actor_monitor_ = {actor, [self = weak_from_this()] {
                      if (auto reader = self.lock())
                        reader->detach();
                    }};
  send_next(false);
}

void event_reader::send_next(bool is_response) {
  std::unique_lock guard{feed->mutex_};
  // A request that is both bounced and dropped gets two answers.
  if (!actor_ || (is_response && is_idle_))
    return;
  is_idle_ = !has_unread_events();
  if (has_unread_events()) {
    auto content = caf::make_message(pop_event());
    auto [sender, receiver] = std::pair{requester_, actor_};
    guard.unlock();
    caf_compat::send(std::move(sender), receiver, std::move(content), nullptr,
                     caf::make_message_id(1));
  } else if (feed->is_closed_) {
    guard.unlock();
    detach();
  } else {
    feed->idle_readers_.emplace(id_, weak_from_this());
  }
}

void event_reader::detach() {
  std::unique_lock guard{feed->mutex_};
  auto actor = std::exchange(actor_, nullptr);
  auto requester = std::exchange(requester_, nullptr);
  feed->idle_readers_.erase(id_);
  guard.unlock();
  if (requester)
    caf_compat::end_inline_actor(requester, {});
}

} // namespace runtime

event_stream::event_stream()
  : event_stream(std::make_shared<runtime::event_reader>(
      std::make_shared<runtime::event_feed>())) {}

caf::expected<event> event_stream::next(duration timeout) {
  if (timeout < duration::zero())
    return runtime::to_caf_error(
      util::error{errc::invalid_argument,
                  "timeout must not be negative, got {}", to_string(timeout)});
  if (auto error = runtime::check_may_block(timeout))
    return error;
  return reader_->wait(timeout);
}

} // namespace swactor
