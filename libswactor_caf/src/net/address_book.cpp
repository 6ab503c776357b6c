#include "net/address_book.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace swactor::net {

address_book::address_book(address self, const std::vector<address>& seeds,
                           coordination::timing intervals, uint32_t random_seed,
                           time_point now)
  : self_(std::move(self)),
    seeds_(seeds),
    timing_(intervals),
    random_(random_seed) {
  // The other voters may be dialling this node at the same time.
  bool is_voter = std::erase(seeds_, self_) > 0;
  for (const auto& seed : seeds_)
    entries_[seed] = {.is_seed = true,
                      .next_attempt =
                        is_voter ? now + get_delay(seed, 0) : now};
}

/// A simultaneous dial wastes one connection, so the node with the smaller
/// address dials first. Jitter desynchronizes the retries.
duration address_book::get_delay(const address& endpoint,
                                 unsigned failure_count) {
  auto tick = timing_.get_tick_interval();
  auto delay = tick * std::min(failure_count, 4U)
               + tick * static_cast<int>(random_() % 100) / 100;
  if (endpoint < self_)
    return delay + 2 * tick;
  return failure_count == 0 ? duration{} : delay;
}

void address_book::add(const address& endpoint, time_point now) {
  if (endpoint == self_
      || (entries_.size() >= max_address_count && !entries_.contains(endpoint)))
    return;
  auto [found, is_new] = entries_.try_emplace(endpoint);
  found->second.last_added = now;
  if (is_new)
    found->second.next_attempt = now + get_delay(endpoint, 0);
}

std::vector<address>
address_book::start_attempts(const connection_predicate& is_connected,
                             time_point now) {
  std::erase_if(entries_, [&](const auto& item) {
    const entry& state = item.second;
    return !state.is_seed && !state.is_dialling && !is_connected(state.name)
           && now - state.last_added > retention_lease_count * timing_.lease;
  });
  size_t attempt_count = 0;
  // Addresses with repeated failures sort last, so that they do not starve the
  // others.
  std::set<std::tuple<unsigned, time_point, address>> due;
  for (const auto& [endpoint, state] : entries_) {
    if (state.is_dialling)
      ++attempt_count;
    else if (now >= state.next_attempt && !is_connected(state.name))
      due.emplace(std::min(state.failure_count, 2U), state.next_attempt,
                  endpoint);
  }
  std::vector<address> started;
  for (const auto& [failure_count, due_time, endpoint] : due) {
    if (auto& state = entries_.at(endpoint);
        state.is_seed || attempt_count++ < max_attempts) {
      state.is_dialling = true;
      started.push_back(endpoint);
    }
  }
  return started;
}

void address_book::finish_attempt(const address& endpoint) {
  auto& state = entries_.at(endpoint);
  state = {.is_seed = state.is_seed,
           .last_added = state.last_added,
           .name = std::move(state.name)};
}

bool address_book::fail_attempt(const address& endpoint,
                                const std::string& error, bool is_final,
                                time_point now) {
  auto& state = entries_.at(endpoint);
  state.is_dialling = false;
  state.is_rejected = is_final;
  state.next_attempt = now + get_delay(endpoint, ++state.failure_count);
  return std::exchange(state.last_error, error) != error;
}

void address_book::set_name(const address& endpoint, const std::string& name) {
  if (auto found = entries_.find(endpoint); found != entries_.end())
    found->second.name = name;
}

void address_book::on_disconnected(const std::string& name, time_point now) {
  for (auto& [endpoint, state] : entries_) {
    if (state.name != name)
      continue;
    state.failure_count = 0;
    state.last_added = now;
    state.next_attempt =
      now + timing_.get_tick_interval() + get_delay(endpoint, 0);
  }
}

bool address_book::is_seed(const address& endpoint) const {
  return std::ranges::contains(seeds_, endpoint);
}

bool address_book::is_at_seed(const std::string& name) const {
  return std::ranges::any_of(
    seeds_, [&](const auto& seed) { return entries_.at(seed).name == name; });
}

bool address_book::is_rejected_by_all_seeds() const {
  return !seeds_.empty() && std::ranges::all_of(seeds_, [&](const auto& seed) {
    return entries_.at(seed).is_rejected;
  });
}

} // namespace swactor::net
