#pragma once

#include "swactor/time.hpp"

#include <map>
#include <optional>
#include <set>
#include <vector>

namespace swactor::util {

/// The requests that await a response, by id. Each leaves the table exactly
/// once, before its owner completes it, so a completion may insert requests.
template <class Request>
class request_table {
public:
  /// Returns an id that this table has not used before.
  uint64_t insert(Request request, time_point deadline = never) {
    auto id = next_id_++;
    entries_.emplace_hint(entries_.end(), id,
                          entry{std::move(request), deadline});
    if (deadline != never)
      deadlines_.emplace(deadline, id);
    return id;
  }

  std::optional<Request> take(uint64_t id) {
    auto node = entries_.extract(id);
    if (!node)
      return std::nullopt;
    deadlines_.erase({node.mapped().deadline, id});
    return std::move(node.mapped().request);
  }

  /// Removes one request whose deadline has passed, the earliest first.
  std::optional<Request> take_expired(time_point now) {
    if (deadlines_.empty() || deadlines_.begin()->first > now)
      return std::nullopt;
    return take(deadlines_.begin()->second);
  }

  /// Removes the requests that satisfy `predicate`, in the order of insertion.
  std::vector<Request> take_if(auto predicate) {
    std::vector<Request> taken;
    for (auto next = entries_.begin(); next != entries_.end();)
      if (const auto& [id, value] = *next++; predicate(value.request))
        taken.push_back(*take(id));
    return taken;
  }

  std::vector<Request> take_all() {
    return take_if([](const Request&) { return true; });
  }

  time_point get_next_deadline() const noexcept {
    return deadlines_.empty() ? never : deadlines_.begin()->first;
  }

  size_t size() const noexcept {
    return entries_.size();
  }

private:
  struct entry {
    Request request;
    time_point deadline;
  };

  std::map<uint64_t, entry> entries_;
  std::set<std::pair<time_point, uint64_t>> deadlines_;
  uint64_t next_id_ = 0;
};

} // namespace swactor::util
