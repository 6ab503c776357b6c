#include "runtime/event_hub.hpp"

#include "runtime/event_feed.hpp"
#include "util/error.hpp"

#include <format>

namespace swactor::runtime {

event_stream event_hub::open() {
  return event_stream{std::make_shared<event_reader>(get_shared_feed())};
}

void event_hub::add(const event_stream& stream) {
  if (stream.reader_->feed->is_shared)
    throw util::error_exception{
      errc::invalid_argument,
      "events: this stream belongs to another tree or node; pass a "
      "new event_stream"};
  std::scoped_lock guard{mutex_};
  add_feed(stream.reader_->feed);
}

void event_hub::add(const caf::strong_actor_ptr& actor) {
  open().reader_->forward_to(actor);
}

void event_hub::add_feed(const std::shared_ptr<event_feed>& feed) {
  if (is_closed_)
    return feed->close();
  std::erase_if(feeds_, [](const auto& entry) { return entry.expired(); });
  feeds_.emplace_back(feed);
  has_observers_ = true;
}

std::shared_ptr<event_feed> event_hub::get_shared_feed() {
  std::scoped_lock guard{mutex_};
  auto feed = shared_feed_.lock();
  if (!feed) {
    shared_feed_ = feed = std::make_shared<event_feed>();
    feed->is_shared = true;
    add_feed(feed);
  }
  return feed;
}

void event_hub::publish(std::span<const event> events) {
  std::scoped_lock guard{mutex_};
  std::erase_if(feeds_, [events](const auto& feed) {
    auto locked = feed.lock();
    if (locked)
      locked->push(events);
    return !locked;
  });
  has_observers_ = !feeds_.empty();
}

void event_hub::close() {
  std::unique_lock guard{mutex_};
  is_closed_ = true;
  has_observers_ = false;
  auto feeds = std::exchange(feeds_, {});
  guard.unlock();
  for (const auto& feed : feeds)
    if (auto locked = feed.lock())
      locked->close();
}

void log_event(const log_sink& sink, const event& logged) {
  auto kind = logged.kind;
  auto level = log_level::info;
  if (kind == event_kind::gave_up || kind == event_kind::stuck)
    level = log_level::error;
  else if (kind == event_kind::failed || kind == event_kind::pending)
    level = log_level::warning;
  bool has_reason = !logged.reason.empty() && kind != event_kind::restarting;
  sink(level,
       std::format("{} {}{}{} (generation {}){}", quote(logged.child),
                   name_of(kind), logged.node.empty() ? "" : " on ",
                   logged.node, std::to_underlying(logged.generation),
                   has_reason ? std::format(": {}", logged.reason) : ""));
}

} // namespace swactor::runtime
