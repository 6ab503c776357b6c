#pragma once

#include "swactor/detail/name_resolution.hpp"
#include "swactor/event_stream.hpp"
#include "swactor/messages.hpp"

namespace swactor {

namespace runtime {
class environment;
} // namespace runtime

/// Manages and observes the children of a supervisor or a cluster. It is
/// thread-safe. Commands and `status` block until the reply arrives, so an
/// actor sends the equivalent messages to `handle()` instead. In a strategy or
/// a `rank` function they fail with `errc::refused`.
class control {
public:
  /// Adds a child, and returns its name once it has started or is pending. A
  /// child that fails to start is removed. A pool supplies what `spec` omits:
  /// the name, and the factory and options of its model.
  caf::expected<std::string> add(std::string supervisor,
                                 child_spec spec = {}) const;

  /// Stops a child, and removes it from the tree.
  caf::error remove(std::string name) const;

  /// Stops a child, and returns once its state is destroyed.
  caf::error stop(std::string name) const;

  /// Starts a child that is stopped, finished or failed.
  caf::error start(std::string name) const;

  /// Kills a child, which counts as a failure.
  caf::error kill(std::string name) const;

  caf::expected<tree_status> status() const;

  /// Returns the instance that has a name now. This is a local read.
  template <actor_handle Handle = caf::actor>
  caf::expected<Handle> lookup(std::string_view name) const {
    return detail::find_typed_instance<Handle>(get_name_table(), name);
  }

  /// Returns a handle that follows a name through restarts and moves.
  template <actor_handle Handle = caf::actor>
  caf::expected<Handle> ref(std::string_view name,
                            ref_options options = {}) const {
    return detail::get_typed_ref<Handle>(get_name_table(), name, options);
  }

  caf::expected<name_info> whereis(std::string_view name) const;

  /// Lists the running actors and tasks whose names start with `prefix`.
  std::vector<name_info> list(std::string_view prefix = {}) const;

  /// Returns how many messages the refs from this supervisor or node, and from
  /// its children, have dropped. This is a local read.
  ref_drop_counts get_ref_drop_counts() const;

  /// Returns the events from now on.
  event_stream events() const;

  /// Sends each `event` from now on to an actor, until that exits.
  template <class Handle>
  void subscribe(const Handle& observer) const {
    subscribe(caf::actor_cast<caf::strong_actor_ptr>(observer));
  }

  void subscribe(const caf::strong_actor_ptr& observer) const;

  /// Returns the actor that accepts these commands as messages.
  const caf::actor& handle() const noexcept {
    return actor_;
  }

protected:
  control(caf::actor actor, std::shared_ptr<runtime::environment> env)
    : actor_(std::move(actor)), env_(std::move(env)) {}

  /// Sends a request to one of the library's actors, and discards the reply.
  caf::error send_command(const caf::actor& receiver,
                          caf::message request) const;

  runtime::name_table& get_name_table() const noexcept;

  caf::actor actor_;
  std::shared_ptr<runtime::environment> env_;
};

} // namespace swactor
