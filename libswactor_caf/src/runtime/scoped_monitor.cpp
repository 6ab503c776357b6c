#include "runtime/scoped_monitor.hpp"

#include "caf_compat/monitors.hpp"

#include <caf/actor_cast.hpp>

#include <utility>

namespace swactor::runtime {

scoped_monitor::scoped_monitor(const caf::strong_actor_ptr& target,
                               std::function<void()> on_exit)
  : target_(target->address()),
    id_(caf_compat::attach_monitor(target, std::move(on_exit))) {}

scoped_monitor::scoped_monitor(scoped_monitor&& other) noexcept
  : target_(std::exchange(other.target_, {})), id_(other.id_) {}

scoped_monitor& scoped_monitor::operator=(scoped_monitor&& other) noexcept {
  scoped_monitor previous{std::move(other)};
  target_.swap(previous.target_);
  std::swap(id_, previous.id_);
  return *this;
}

scoped_monitor::~scoped_monitor() {
  if (auto target = caf::actor_cast<caf_compat::handle>(target_))
    caf_compat::detach_monitor(target, id_);
}

} // namespace swactor::runtime
