#pragma once

#include "swactor/detail/name_resolution.hpp"
#include "swactor/ids.hpp"

#include <any>

namespace swactor {

namespace runtime {
struct instance;
} // namespace runtime

/// What one instance of a child knows about itself. Copies are cheap, and any
/// thread may use them.
class child_context {
public:
  explicit child_context(std::shared_ptr<runtime::instance> of)
    : instance_(std::move(of)) {}

  const std::string& name() const noexcept;

  /// Empty outside a node.
  const std::string& node() const noexcept;

  /// Exceeds the token of every earlier instance of this name. A resource that
  /// rejects tokens below the largest that it has seen fences out earlier
  /// instances.
  fencing_token token() const noexcept;

  swactor::generation generation() const noexcept;

  caf::actor_system& system() const noexcept;

  /// Signals that a child with `ready_within` is ready. Fails with
  /// `repeated_signal` on a second call, and with `stale_signal` once the
  /// instance is being stopped.
  caf::error ready() const;

  /// Returns a handle that follows another name through its restarts. In a
  /// node's own tree, `db` means `db@node` if there is one.
  template <actor_handle Handle = caf::actor>
  caf::expected<Handle> ref(std::string_view name,
                            ref_options options = {}) const {
    return detail::get_typed_ref<Handle>(get_name_table(), qualify_name(name),
                                         options);
  }

  /// Returns the instance that has a name now. In a cluster this may lag,
  /// unless the child takes an `instance_of`.
  template <actor_handle Handle = caf::actor>
  caf::expected<Handle> lookup(std::string_view name) const {
    return detail::find_typed_instance<Handle>(get_name_table(),
                                               qualify_name(name));
  }

  /// Returns the object that the tree's children share, or null if there is
  /// none of that type.
  template <class T>
  std::shared_ptr<T> shared() const {
    auto held = get_shared_context();
    auto* typed = std::any_cast<std::shared_ptr<T>>(&held);
    return typed != nullptr ? std::move(*typed) : nullptr;
  }

private:
  runtime::name_table& get_name_table() const noexcept;
  std::string qualify_name(std::string_view other) const;
  std::any get_shared_context() const;

  std::shared_ptr<runtime::instance> instance_;
};

} // namespace swactor
