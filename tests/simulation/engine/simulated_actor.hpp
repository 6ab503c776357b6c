#pragma once

#include "simulation/engine/event_queue.hpp"

#include <deque>

namespace swactor::sim {

class node_process;
class simulated_cluster;

/// A FIFO mailbox with one timer.
class simulated_actor {
public:
  explicit simulated_actor(node_process& owner);

  simulated_actor(const simulated_actor&) = delete;

  virtual ~simulated_actor() = default;

  /// Runs `message` after a short random delay, and after all earlier messages.
  template <class Message>
  void post(Message message) {
    mailbox_.emplace_back(std::move(message));
    if (mailbox_.size() == 1)
      schedule_batch();
  }

  /// Runs `message` immediately if the actor is runnable and idle; otherwise
  /// posts it.
  template <class Message>
  void dispatch(Message message) {
    if (!mailbox_.empty() || !is_runnable())
      return post(std::move(message));
    message();
    finish_batch();
  }

  /// Handles no message until `end`, while the rest of the process runs.
  void stall_until(time_point end) {
    stall_end_ = std::max(stall_end_, end);
  }

  bool is_stalled() const;

  /// Returns the number of message batches handled so far.
  uint64_t get_progress_count() const noexcept {
    return progress_count_;
  }

protected:
  /// Called after each batch of messages. Returns the next deadline, on the
  /// local clock.
  virtual time_point advance() = 0;

  node_process& process_;
  simulated_cluster& cluster_;

private:
  bool is_runnable() const;
  void schedule_batch();
  void process_mailbox();
  void finish_batch();

  std::deque<event_queue::action> mailbox_;
  time_point timer_deadline_ = never;
  unsigned overdue_batch_count_ = 0;
  time_point stall_end_{};
  uint64_t progress_count_ = 0;
};

/// An actor that only responds to liveness probes, such as CAF's middleman.
class idle_actor : public simulated_actor {
public:
  using simulated_actor::simulated_actor;

private:
  time_point advance() override {
    return never;
  }
};

} // namespace swactor::sim
