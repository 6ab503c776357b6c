#include "caf_compat/exit_trapping_actor.hpp"

#include "caf_compat/core.hpp"
#include "swactor/messages.hpp"

#include <caf/all.hpp>

namespace swactor::caf_compat {

namespace {

thread_local const exit_trapping_actor* current_actor = nullptr;

/// Sets `current_actor` for one scope.
class current_actor_scope {
public:
  explicit current_actor_scope(const exit_trapping_actor* actor)
    : previous_(std::exchange(current_actor, actor)) {}

  current_actor_scope(const current_actor_scope&) = delete;
  current_actor_scope& operator=(const current_actor_scope&) = delete;

  ~current_actor_scope() {
    current_actor = previous_;
  }

private:
  const exit_trapping_actor* previous_;
};

/// Replaces an `exit_msg` by an `exit_request_atom`, which bypasses CAF's exit
/// handling.
void wrap_exit_message(mailbox_element_ptr& element) {
  auto& content = element->content();
  if (content.match_elements<caf::exit_msg>())
    element = caf_compat::make_mailbox_element(
      nullptr, caf::make_message_id().with_category(element->mid.category()),
      caf::make_message(detail::exit_request_atom_v,
                        content.get_as<caf::exit_msg>(0).reason));
}

} // namespace

exit_trapping_actor::enqueue_result
exit_trapping_actor::enqueue(mailbox_element_ptr element,
                             caf_compat::execution_context* context) {
  wrap_exit_message(element);
  return event_based_actor::enqueue(std::move(element), context);
}

caf::behavior exit_trapping_actor::make_behavior() {
  auto reject = [this]() -> caf::result<caf::message> {
    if (!current_message_id().is_request())
      return caf::delegated<caf::message>{};
    return caf::make_error(caf::sec::unexpected_message);
  };
  caf::message_handler default_handlers{
    [this](detail::exit_request_atom, const caf::error& reason) {
      if (reason)
        on_exit_request(reason);
    },
#if CAF_MAJOR_VERSION >= 1
    [](const caf::error&) {},
    [](const caf::down_msg&) {},
    [](const caf::node_down_msg&) {},
    [reject](const caf::message&) { return reject(); },
#endif
  };
#if CAF_MAJOR_VERSION < 1
  set_error_handler([](caf::error&) {});
  set_down_handler([](caf::down_msg&) {});
  set_default_handler(
    [reject](caf::scheduled_actor*, caf::message_view&) { return reject(); });
#endif
  return make_handlers().or_else(std::move(default_handlers));
}

caf::resumable::resume_result
exit_trapping_actor::resume(caf_compat::execution_context* context,
                            size_t max_throughput) {
  current_actor_scope scope{this};
  return event_based_actor::resume(context, max_throughput);
}

const exit_trapping_actor* exit_trapping_actor::get_current() noexcept {
  return current_actor;
}

} // namespace swactor::caf_compat
