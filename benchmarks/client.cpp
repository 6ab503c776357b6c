#include "client.hpp"
#include "caf_compat/core.hpp"
#include "util/error.hpp"

#include <caf/system_messages.hpp>

namespace swactor::bench {

caf::behavior worker(caf::event_based_actor* self,
                     const caf_compat::handle& client) {
  caf_compat::send(self->ctrl(), client, caf::make_message(caf::ok_atom_v),
                   self->context());
  return {
    [self](caf::close_atom) { self->quit(caf::sec::runtime_error); },
    [](int32_t number) { return number; },
  };
}

results client::run_script(caf::actor_system& system,
                           std::function<void(client&)> script) {
  auto promise = std::make_shared<std::promise<results>>();
  auto future = promise->get_future();
  auto self = system.spawn<client>(std::move(script), std::move(promise));
  return future.get();
}

caf::behavior client::make_behavior() {
  set_exception_handler([this](std::exception_ptr& cause) -> caf::error {
    std::exchange(promise_, nullptr)->set_exception(cause);
    return caf::sec::runtime_error;
  });
  script_(*this);
  return {
    [this](caf::ok_atom) {
      children.push_back(current_sender());
      if (children.size() == expected_child_count_)
        std::exchange(next_, nullptr)();
    },
    [this](caf::delete_atom) { std::exchange(next_, nullptr)(); },
  };
}

void client::on_exit() {
  children.clear();
  loops_.clear();
  script_ = nullptr;
}

void client::wait_for_children(size_t count, continuation next) {
  expected_child_count_ = children.size() < count ? count : 0;
  if (expected_child_count_ == 0)
    return next();
  next_ = std::move(next);
}

void client::repeat(size_t count, std::function<void(const continuation&)> body,
                    continuation next) {
  auto& continue_loop = loops_.emplace_back();
  continue_loop = [&continue_loop, count, body = std::move(body),
                   next = std::move(next)]() mutable {
    count-- > 0 ? body(continue_loop) : next();
  };
  continue_loop();
}

void client::fail_child(const caf_compat::handle& child) {
  caf_compat::send(ctrl(), child, caf::make_message(caf::close_atom_v),
                   context());
}

void client::stop(const caf_compat::handle& actor, continuation next) {
  next_ = std::move(next);
  actor->get()->attach_functor([self = caf_compat::handle{ctrl()}] {
    caf_compat::send(nullptr, self, caf::make_message(caf::delete_atom_v));
  });
  send_exit(actor, caf::exit_reason::user_shutdown);
}

void client::finish(results measured) {
  std::exchange(promise_, nullptr)->set_value(std::move(measured));
  quit();
}

void client::fail(std::string_view reason) {
  throw util::error_exception{errc::child_failed, reason};
}

} // namespace swactor::bench
