#pragma once

#include "caf_compat/types.hpp"

#include <caf/abstract_actor.hpp>
#include <caf/attachable.hpp>
#include <caf/error.hpp>

#include <functional>
#include <memory>

namespace swactor::caf_compat {

/// Marks an actor that is about to exit: it has thrown, and CAF answers the
/// request first, or it has lost its last handle. CAF does not use this bit.
inline constexpr int is_exiting_flag = 0x00400000;

inline bool has_exited(const handle& actor) {
  return actor->get()->getf(caf::abstract_actor::is_terminated_flag
                            | is_exiting_flag);
}

/// Tells whether CAF's registry has the only strong reference beside `actor`.
/// The registry keeps each actor whose handle was serialized, until it exits.
bool is_held_only_by_registry(const handle& actor);

/// Calls `on_exit` when `target` exits. Returns an id for `detach_monitor`.
uint64_t attach_monitor(const handle& target, std::function<void()> on_exit);

void detach_monitor(const handle& target, uint64_t id);

/// Calls `callback(reason, context)` after the `on_exit` of `target` and the
/// destructor of its state. CAF 1 notifies monitors before both, but every
/// version destroys them afterwards.
/// @pre `target` has not been launched.
template <class Callback>
void attach_destruction_monitor(const handle& target, Callback callback) {
  class monitor final : public caf::attachable {
  public:
    explicit monitor(Callback&& function) : callback_(std::move(function)) {}

    ~monitor() override {
      callback_(std::move(reason_), context_);
    }

    void actor_exited(const caf::error& reason,
                      execution_context* context) override {
      reason_ = reason;
      context_ = context;
    }

  private:
    Callback callback_;
    caf::error reason_;
    execution_context* context_ = nullptr;
  };
  target->get()->attach(std::make_unique<monitor>(std::move(callback)));
}

} // namespace swactor::caf_compat
