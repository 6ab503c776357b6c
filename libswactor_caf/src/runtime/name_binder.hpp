#pragma once

#include "runtime/child_runner.hpp"
#include "runtime/name_table.hpp"
#include "supervision/supervision_tree.hpp"
#include "util/name_map.hpp"

namespace swactor::runtime {

/// Called for each change to a child. The binding is null for an erased child.
using name_change_callback =
  std::function<void(const supervision::supervision_tree&,
                     const supervision::child&, const binding*)>;

/// Keeps the names of a supervisor's children in the name table. A child often
/// passes through several states in one `advance`, and only the last is
/// written.
class name_binder {
public:
  /// `publish` may be empty.
  name_binder(const supervision::supervision_tree& trees,
              const child_runner& runner, environment& env,
              name_change_callback publish)
    : trees_(trees), runner_(runner), env_(env), publish_(std::move(publish)) {}

  /// Records a change for the next `flush`.
  void mark_changed(const supervision::child& target);

  void erase_name(const supervision::child& target);

  /// Writes the current state of each changed child to the name table.
  void flush();

private:
  struct name_state {
    util::slot_index index = util::invalid_index;
    bool is_changed = false;
  };

  struct cached_traits {
    const actor_interface* interface;
    bool is_supervisor;
    const binding_traits* traits;
  };

  /// The number of names written under one lock, which blocks lookups.
  static constexpr size_t batch_size = 64;

  void mark_id(supervision::child_id id);
  void write_batch(std::span<const supervision::child_id> ids);
  binding make_binding(const supervision::child& target);
  const binding_traits* get_traits(const actor_interface* interface,
                                   bool is_supervisor);

  const supervision::supervision_tree& trees_;
  const child_runner& runner_;
  environment& env_;
  name_change_callback publish_;
  std::vector<name_state> states_;
  std::vector<supervision::child_id> changed_ids_;
  std::vector<name_table::change> batch_;
  /// One for each handle type in the tree, of which there are few.
  std::vector<cached_traits> traits_cache_;
};

} // namespace swactor::runtime
