#include "http/status_cache.hpp"

namespace swactor::http {

status_cache::status_cache(std::function<cluster_status()> fetch_status)
  : fetch_status_(std::move(fetch_status)),
    latest_{std::make_shared<cluster_status>(cluster_status{
              {}, "the leader has not answered yet", {}, {}, {}}),
            boot_clock::now()} {}

status_cache::snapshot status_cache::get_snapshot() {
  std::unique_lock lock{mutex_};
  auto now = boot_clock::now();
  if (!fetch_start_time_ && now >= expiry_time_) {
    thread_.post([this] { refresh_snapshot(); });
    fetch_start_time_ = now;
  }
  if (fetch_start_time_)
    fetch_completed_.wait_for(lock, *fetch_start_time_ + fetch_timeout - now,
                              [this] { return !fetch_start_time_; });
  return latest_;
}

void status_cache::refresh_snapshot() {
  auto status = std::make_shared<cluster_status>(fetch_status_());
  std::scoped_lock lock{mutex_};
  latest_ = {std::move(status), boot_clock::now()};
  expiry_time_ = latest_.fetch_time + max_age;
  fetch_start_time_.reset();
  fetch_completed_.notify_all();
}

} // namespace swactor::http
