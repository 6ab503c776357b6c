#include "net/poller.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <utility>

namespace swactor::net {

void poll_until(std::span<pollfd> descriptors, time_point deadline) {
  using namespace std::chrono_literals;
  auto remaining = std::clamp<duration>(deadline - boot_clock::now(), {}, 1h);
  timespec timeout{remaining / 1s, remaining % 1s / 1ns};
  ppoll(descriptors.data(), descriptors.size(), &timeout, nullptr);
}

task_queue::task_queue() : wakeup_fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (wakeup_fd_ < 0)
    throw std::system_error{errno, std::generic_category(), "eventfd"};
}

task_queue::~task_queue() {
  ::close(wakeup_fd_);
}

void task_queue::post(task work) {
  std::unique_lock lock{mutex_};
  if (is_closed_)
    return;
  pending_.push_back(std::move(work));
  bool is_first = pending_.size() == 1;
  lock.unlock();
  if (is_first)
    eventfd_write(wakeup_fd_, 1);
}

void task_queue::run_pending() {
  eventfd_t count = 0;
  eventfd_read(wakeup_fd_, &count);
  std::unique_lock lock{mutex_};
  auto batch = std::exchange(pending_, {});
  lock.unlock();
  for (auto& work : batch)
    work();
}

void task_queue::close() {
  std::unique_lock lock{mutex_};
  is_closed_ = true;
  auto discarded = std::exchange(pending_, {});
  lock.unlock();
}

} // namespace swactor::net
