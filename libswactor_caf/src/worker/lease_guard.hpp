#pragma once

#include "coordination/ids.hpp"
#include "swactor/ids.hpp"
#include "swactor/time.hpp"

#include <functional>
#include <mutex>

namespace swactor::worker {

/// The holder's side of a lease: it admits exclusive children while the lease
/// is valid, and decides when they must stop. The host and the coordination
/// thread share the guard, so that a blocked host cannot keep the node running
/// past its lease.
class lease_guard {
public:
  struct lease_action {
    enum class kind : uint8_t {
      none,
      /// Tell the host to stop its exclusive children.
      fence,
      /// The exclusive children have exited: release the lease.
      release,
      /// The lease is about to end and exclusive children remain: end the
      /// process.
      abort,
    };

    kind type = kind::none;
    coordination::lease_id lease{};
  };

  /// Sets when the kernel kills the process. `never` cancels that.
  using kill_deadline_setter = std::function<void(time_point)>;

  /// @param set_kill_deadline Gets the lease's end while there are exclusive
  ///                          children, before the first of them is admitted.
  ///                          It is empty for cooperative fencing.
  explicit lease_guard(duration fencing_margin,
                       kill_deadline_setter set_kill_deadline = {})
    : fencing_margin_(fencing_margin),
      set_kill_deadline_(std::move(set_kill_deadline)) {}

  /// Returns how long before the lease's end `abort` is due.
  duration get_abort_margin() const noexcept {
    return fencing_margin_ / 8;
  }

  /// Accepts a new lease if none is held, or extends one that has not expired.
  void grant(coordination::lease_id id, time_point end, time_point now);

  /// Expires lease `id` early.
  void expire(coordination::lease_id id);

  /// Returns the lease that has not been released, whether valid or expired.
  coordination::lease_id get_lease_id() const;

  bool is_valid(coordination::lease_id id, time_point now) const;

  /// Counts an exclusive child, if lease `id` is valid.
  [[nodiscard]] bool try_add_child(coordination::lease_id id, time_point now);

  /// Records the exit of a child that `try_add_child` has counted.
  void remove_child();

  /// Returns each action once. Call it until it returns `kind::none`.
  lease_action take_action(time_point now);

  time_point get_next_deadline() const;

private:
  bool is_valid_locked(time_point now) const;
  void update_kill_deadline() const;

  const duration fencing_margin_;
  const kill_deadline_setter set_kill_deadline_;
  mutable std::mutex mutex_;
  coordination::lease_id id_{};
  time_point end_{};
  time_point abort_time_ = never;
  size_t child_count_ = 0;
  /// Once any thread has observed the expiry, a late grant has no effect.
  mutable bool has_expired_ = false;
  bool is_fencing_ = false;
};

} // namespace swactor::worker
