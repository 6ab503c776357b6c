#include "ctl/session.hpp"

#include "ctl/output.hpp"
#include "ctl/terminal.hpp"
#include "util/error.hpp"

#include <iostream>
#include <thread>

namespace swactor::cli {

namespace {

constexpr duration watch_interval = std::chrono::seconds{1};
constexpr duration max_poll_timeout = std::chrono::seconds{10};

template <class Request>
completed<Request> execute_or_throw(const session& client,
                                    const Request& command) {
  auto result = client.node.execute(command, client.timeout);
  if (!result)
    throw util::error_exception{result.error()};
  return {command, std::move(result)};
}

std::string execute_and_format(const session& client,
                               const request& sent_request) {
  auto outcome = std::visit(
    [&](const auto& command) -> supported_requests::any_completed {
      return execute_or_throw(client, command);
    },
    sent_request.command);
  return client.use_json ? format_json(sent_request, outcome)
                         : format_text(sent_request, outcome);
}

void write_output(const std::string& text) {
  if (!(std::cout << text << std::flush))
    throw util::error_exception{errc::closed, "cannot write the output"};
}

/// Prepends a `lagged` event if `events` do not directly follow `last_serial`.
void insert_gap_event(std::vector<recorded_event>& events,
                      uint64_t last_serial) {
  auto first = events.front();
  if (last_serial > 0 && first.serial > last_serial + 1)
    events.insert(events.begin(), {first.serial - 1,
                                   first.wall_time_us,
                                   {.kind = event_kind::lagged,
                                    .lost = first.serial - 1 - last_serial}});
}

} // namespace

void session::run_command(const request& sent_request) const {
  write_output(execute_and_format(*this, sent_request));
}

void session::watch_status(const request& sent_request) const {
  for (;;) {
    auto output = execute_and_format(*this, sent_request);
    write_output(use_json ? output : format_screen(output));
    std::this_thread::sleep_for(watch_interval);
  }
}

void session::follow_events() const {
  protocol::events_request command{.timeout =
                                     std::min(timeout / 2, max_poll_timeout)};
  for (;;) {
    auto events = *execute_or_throw(*this, command).result;
    if (events.empty())
      continue;
    insert_gap_event(events, command.last_serial);
    command.last_serial = events.back().serial;
    write_output(use_json ? format_json(events) : format_text(events));
  }
}

} // namespace swactor::cli
