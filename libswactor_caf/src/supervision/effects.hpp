#pragma once

#include "supervision/child.hpp"
#include "swactor/enum_names.hpp"
#include "swactor/status.hpp"
#include "util/strings.hpp"

namespace swactor::supervision {

enum class stop_mode : uint8_t {
  /// Request a stop, and kill the instance at its `shutdown` deadline.
  graceful,
  kill,
};

constexpr auto enum_names(stop_mode) {
  return detail::make_enum_names("graceful", "kill");
}

/// The placement of a new instance, or the reason why there is none.
struct start_result {
  /// Zero if no node fits.
  fencing_token token{};
  /// Must outlive the tree; null outside a node.
  const std::string* node = nullptr;
  /// Valid until the next effect.
  std::string_view pending_reason{};
  /// For a pending child: equal for children that fit on the same nodes. Zero
  /// puts the child in a class of its own.
  uint64_t class_id = 0;
};

/// Executes the decisions of a `supervision_tree`. An implementation may query
/// the tree, but must not send it events.
class tree_effects {
public:
  virtual ~tree_effects() = default;

  /// Starts the next generation of an actor or a task. `target.node` is the
  /// node of the previous one. Exactly one `on_exited` follows for each token.
  virtual start_result start_instance(const child& target) = 0;

  virtual void stop_instance(const child& target, stop_mode mode) = 0;

  /// The child is new, or its status may have changed.
  virtual void on_child_changed(const child& target) = 0;

  /// The child is about to be erased.
  virtual void on_child_erased(const child& target) = 0;

  virtual void report_event(event_kind kind, const child& target,
                            std::string_view reason) = 0;

  /// The child is new, or its `stored_state` or a count that a restart limit
  /// uses has changed. In a cluster the change must be durable before any later
  /// effect or reply leaves the leader.
  virtual void save_child(const child&) {}

  /// The child's options have changed, and its instance still has the old ones.
  virtual void on_spec_changed(const child&) {}
};

inline event make_event(event_kind kind, const child& target,
                        std::string_view reason) {
  bool has_node = target.node != nullptr && kind != event_kind::pending
                  && kind != event_kind::restarting;
  return {kind, target.get_name(), target.generation,
          has_node ? *target.node : "",
          std::string{util::truncate_utf8(reason)}};
}

} // namespace swactor::supervision
