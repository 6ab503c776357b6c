#include "swactor/control.hpp"

#include "caf_compat/core.hpp"
#include "runtime/blocking_call.hpp"
#include "runtime/environment.hpp"
#include "runtime/error.hpp"
#include "runtime/name_table.hpp"
#include "util/error.hpp"

namespace swactor {

namespace {

template <class T>
caf::expected<T> unpack_response(caf::expected<caf::message> reply) {
  if (!reply)
    return std::move(reply.error());
  return std::move(reply->get_mutable_as<T>(0));
}

} // namespace

caf::expected<std::string> control::add(std::string supervisor,
                                        child_spec spec) const {
  return unpack_response<std::string>(runtime::request_library_actor(
    actor_, caf::make_message(add_child_atom_v, std::move(supervisor),
                              std::move(spec))));
}

caf::error control::remove(std::string name) const {
  return send_command(actor_,
                      caf::make_message(remove_child_atom_v, std::move(name)));
}

caf::error control::stop(std::string name) const {
  return send_command(actor_,
                      caf::make_message(stop_child_atom_v, std::move(name)));
}

caf::error control::start(std::string name) const {
  return send_command(actor_,
                      caf::make_message(start_child_atom_v, std::move(name)));
}

caf::error control::kill(std::string name) const {
  return send_command(actor_,
                      caf::make_message(kill_child_atom_v, std::move(name)));
}

caf::expected<tree_status> control::status() const {
  return unpack_response<tree_status>(
    runtime::request_library_actor(actor_, caf::make_message(status_atom_v)));
}

caf::expected<name_info> control::whereis(std::string_view name) const {
  return get_name_table().whereis(name);
}

std::vector<name_info> control::list(std::string_view prefix) const {
  return get_name_table().list(prefix).names;
}

ref_drop_counts control::get_ref_drop_counts() const {
  return get_name_table().get_ref_drop_counts();
}

event_stream control::events() const {
  return env_->events.open();
}

void control::subscribe(const caf::strong_actor_ptr& observer) const {
  if (observer)
    env_->events.add(observer);
}

caf::error control::send_command(const caf::actor& receiver,
                                 caf::message request) const {
  auto reply = runtime::request_library_actor(receiver, std::move(request));
  return reply ? caf::error{} : std::move(reply.error());
}

runtime::name_table& control::get_name_table() const noexcept {
  return env_->names;
}

} // namespace swactor
