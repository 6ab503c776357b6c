#pragma once

#include <caf/actor_addr.hpp>
#include <caf/actor_control_block.hpp>

#include <cstdint>
#include <functional>

namespace swactor::runtime {

/// A CAF monitor that is removed from its target when this object is destroyed.
/// A functor from `attach_functor` instead stays until the target exits.
class scoped_monitor {
public:
  scoped_monitor() = default;

  /// Does not keep `target` alive.
  /// @param on_exit Runs on the thread that ends `target`, or at once if
  ///                `target` has exited. It may overlap the destructor, so it
  ///                must check that what it uses still exists.
  scoped_monitor(const caf::strong_actor_ptr& target,
                 std::function<void()> on_exit);

  scoped_monitor(scoped_monitor&& other) noexcept;
  scoped_monitor& operator=(scoped_monitor&& other) noexcept;
  ~scoped_monitor();

private:
  caf::actor_addr target_;
  uint64_t id_ = 0;
};

} // namespace swactor::runtime
