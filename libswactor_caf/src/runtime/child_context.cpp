#include "swactor/child_context.hpp"

#include "runtime/error.hpp"
#include "runtime/instance.hpp"
#include "runtime/name_table.hpp"
#include "util/qualified_name.hpp"

#include <format>

namespace swactor {

const std::string& child_context::name() const noexcept {
  return instance_->name;
}

const std::string& child_context::node() const noexcept {
  return instance_->events->env->node;
}

fencing_token child_context::token() const noexcept {
  return instance_->token;
}

generation child_context::generation() const noexcept {
  return instance_->generation;
}

caf::actor_system& child_context::system() const noexcept {
  return instance_->events->env->system;
}

caf::error child_context::ready() const {
  using readiness = runtime::instance::readiness;
  auto& state = instance_->ready_state;
  auto previous = readiness::awaited;
  if (state.compare_exchange_strong(previous, readiness::signalled)) {
    instance_->push_event(runtime::child_event::kind::ready);
    return {};
  }
  // Without `ready_within`, the first call succeeds and has no effect.
  if (previous == readiness::not_awaited
      && state.compare_exchange_strong(previous, readiness::signalled))
    return {};
  if (previous == readiness::signalled)
    return runtime::to_caf_error(util::error{
      errc::repeated_signal, "{} has already called ready()", quote(name())});
  return runtime::to_caf_error(util::error{
    errc::stale_signal, "generation {} of {} is stopping or has exited",
    std::to_underlying(generation()), quote(name())});
}

runtime::name_table& child_context::get_name_table() const noexcept {
  return instance_->events->env->names;
}

std::string child_context::qualify_name(std::string_view other) const {
  if (util::qualified_name own_name{name()}; own_name.has_node()) {
    auto local_name = std::format("{}{}", other, own_name.suffix);
    if (auto info = get_name_table().whereis(local_name);
        info || info.error() != errc::unknown_name)
      return local_name;
  }
  return std::string{other};
}

std::any child_context::get_shared_context() const {
  return instance_->events->env->get_shared_context();
}

} // namespace swactor
