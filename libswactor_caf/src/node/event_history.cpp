#include "node/event_history.hpp"

#include "util/error.hpp"

namespace swactor::node_impl {

void event_history::add_event(const event& new_event, uint64_t wall_time_us) {
  events_.push({events_.get_end_serial() + 1, wall_time_us, new_event});
}

void event_history::read_events(uint64_t last_serial, duration timeout,
                                callback on_result, time_point now) {
  if (readers_.size() >= max_reader_count)
    return on_result({util::error{
      errc::queue_full, "the limit of {} waiting event readers is reached",
      max_reader_count}});
  readers_.push_back({last_serial > events_.get_end_serial() ? 0 : last_serial,
                      now + std::clamp(timeout, {}, max_timeout),
                      std::move(on_result)});
}

time_point event_history::advance(time_point now) {
  auto next_deadline = never;
  for (auto& waiting_reader : std::exchange(readers_, {})) {
    if (waiting_reader.last_serial == events_.get_end_serial()
        && now < waiting_reader.deadline) {
      next_deadline = std::min(next_deadline, waiting_reader.deadline);
      readers_.push_back(std::move(waiting_reader));
      continue;
    }
    waiting_reader.on_result(std::vector<recorded_event>{
      std::from_range, events_.get_events(waiting_reader.last_serial)});
  }
  return next_deadline;
}

} // namespace swactor::node_impl
