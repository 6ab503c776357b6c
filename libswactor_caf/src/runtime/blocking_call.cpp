#include "runtime/blocking_call.hpp"

#include "caf_compat/exit_trapping_actor.hpp"
#include "runtime/error.hpp"
#include "util/error.hpp"

#include <format>

namespace swactor::runtime {

caf::error check_may_block(duration timeout) {
  const auto* actor = caf_compat::exit_trapping_actor::get_current();
  if (actor == nullptr || timeout <= duration::zero())
    return {};
  return to_caf_error(util::error{
    errc::refused,
    std::format("blocking calls are not allowed in a callback that {} "
                "runs, such as a strategy or a rank function; send a "
                "message to handle(), or call from another thread",
                actor->name())});
}

caf::expected<caf::message> request_library_actor(const caf::actor& receiver,
                                                  caf::message request) {
  if (auto error = check_may_block())
    return error;
  auto reply = caf_compat::request_blocking(
    receiver.home_system(), caf::actor_cast<caf_compat::handle>(receiver),
    forever, std::move(request));
  if (!reply && caf_compat::get_errc(reply.error()) == errc::none)
    return to_caf_error(
      util::error{errc::not_running, "the supervisor or node has stopped"});
  return reply;
}

} // namespace swactor::runtime
