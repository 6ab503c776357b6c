#pragma once

#include "caf_compat/core.hpp"
#include "runtime/drop_reporter.hpp"
#include "runtime/expiry_timer.hpp"
#include "runtime/name_table.hpp"
#include "runtime/request_tracker.hpp"
#include "runtime/scoped_monitor.hpp"
#include "util/error.hpp"

namespace swactor::runtime {

using caf_compat::handle;

/// What all refs of one name table share.
struct ref_services {
  caf::actor_system& system;
  std::shared_ptr<drop_reporter> drops;
  std::shared_ptr<expiry_timer> expiry;
  std::shared_ptr<request_tracker> requests;
};

/// The state behind a `ref`. It forwards each message to the name's current
/// instance on the sender's own thread, and holds messages while there is none.
/// It never sends a message twice. Its actor handle owns it, and each held
/// message and open request keeps that handle alive.
class ref_proxy : public std::enable_shared_from_this<ref_proxy> {
public:
  /// @param options Its `wait` is not `ref_options::automatic`.
  ref_proxy(std::shared_ptr<const ref_services> services, std::string name,
            const actor_interface& interface, ref_options options);

  /// Creates the actor that forwards to this proxy. Call it once, and first.
  handle make_handle();

  /// Returns null if the last handle has been dropped.
  handle get_handle() const;

  bool matches(const actor_interface& interface, ref_options options) const {
    return interface == interface_ && options == options_;
  }

  void update_binding(const binding& value);

  /// Rejects all messages from now on, and fires the handle's monitors.
  void close(const caf::error& reason);

private:
  struct held_message {
    caf_compat::mailbox_element_ptr element;
    time_point deadline;
    caf_compat::handle self;
  };

  using message_queue = std::list<held_message>;

  void handle_message(caf_compat::mailbox_element_ptr element,
                      caf_compat::execution_context* context);
  void forward_message(caf_compat::mailbox_element_ptr element,
                       caf_compat::execution_context* context);
  void drop_message(const caf_compat::mailbox_element_ptr& element,
                    drop_cause cause, const util::error& error);
  void schedule_expiry();
  void expire_messages(time_point now);
  void on_remote_exit(const caf::actor_control_block* instance);
  void fail_remote_requests();

  const std::shared_ptr<const ref_services> services_;
  const std::string name_;
  const actor_interface& interface_;
  const ref_options options_;
  caf::weak_actor_ptr self_;
  /// Recursive, since a monitor of an actor that has exited fires at once.
  std::recursive_mutex mutex_;
  /// Null between two instances.
  handle target_;
  /// The remote instance that `open_requests_` went to.
  handle remote_;
  scoped_monitor remote_monitor_;
  request_tracker::request_list open_requests_;
  /// Why `target_` is null.
  util::error unavailable_reason_;
  /// Whether an instance may start without a command.
  bool holds_messages_ = true;
  /// Ordered by deadline. The first message has a callback in the expiry timer.
  message_queue queue_;
};

} // namespace swactor::runtime
