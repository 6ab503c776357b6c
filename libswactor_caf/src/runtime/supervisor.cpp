#include "swactor/supervisor.hpp"

#include "caf_compat/core.hpp"
#include "runtime/blocking_call.hpp"
#include "runtime/error.hpp"
#include "runtime/supervisor_actor.hpp"
#include "util/error.hpp"
#include "util/log_queue.hpp"

#include <caf/actor_system_config.hpp>

namespace swactor {

namespace {

using progress = runtime::lifecycle_monitor::progress;

constexpr char initialised_key[] = "swactor.initialised";

void request_shutdown(const caf::actor& supervisor) {
  caf_compat::send(
    nullptr, caf::actor_cast<caf_compat::handle>(supervisor),
    caf::make_message(caf::exit_msg{nullptr, caf::exit_reason::user_shutdown}));
}

/// Returns null for a tree that was given no log sink.
util::log_queue* find_log_queue(const runtime::environment& env) {
  const auto* writer = env.log.target<util::log_queue::writer>();
  return writer != nullptr ? writer->queue.get() : nullptr;
}

} // namespace

void init_local(caf::actor_system_config& config) {
  caf_compat::register_types(config);
  caf::put(config.content, initialised_key, true);
}

caf::error runtime::check_init(caf::actor_system& system) {
  if (caf::get_or(caf::content(system.config()), initialised_key, false))
    return {};
  // The library's own error codes are not registered with CAF either.
  return caf::make_error(
    caf::sec::runtime_error,
    std::string{"call swactor::init(config) or swactor::init_local(config) "
                "before the actor system is made"});
}

caf::expected<std::string> supervisor_control::add(child_spec spec) const {
  auto reply = runtime::request_library_actor(
    actor_, caf::make_message(add_child_atom_v, std::move(spec)));
  if (!reply)
    return std::move(reply.error());
  return reply->get_as<std::string>(0);
}

caf::error supervisor_control::wait_until_started(duration timeout) const {
  if (auto error = runtime::check_may_block(timeout))
    return error;
  auto state = lifecycle_->wait(timeout, [](const progress& current) {
    return current.has_started || current.is_stuck;
  });
  if (state.has_started || (state.has_ended && !state.failure))
    return {};
  if (state.has_ended || state.is_stuck)
    return runtime::to_caf_error(
      util::error{errc::start_failed, state.failure.message});
  return runtime::to_caf_error(util::error{
    errc::timeout, "the tree has not started within {}", to_string(timeout)});
}

shutdown_result supervisor_control::shutdown(duration timeout) const {
  request_shutdown(actor_);
  return wait(timeout, true);
}

shutdown_result supervisor_control::wait(duration timeout) const {
  return wait(timeout, false);
}

shutdown_result supervisor_control::wait(duration timeout,
                                         bool or_stuck) const {
  using kind = shutdown_result::kind;
  if (auto error = runtime::check_may_block(timeout))
    return {kind::deadline_passed, std::move(error),
            get_name_table().list_live_names()};
  return wait_for_end(timeout, or_stuck);
}

shutdown_result supervisor_control::wait_for_end(duration timeout,
                                                 bool or_stuck) const {
  using kind = shutdown_result::kind;
  auto state = lifecycle_->wait(timeout, [or_stuck](const progress& current) {
    return or_stuck && current.is_stuck;
  });
  if (auto* queue = find_log_queue(*env_);
      queue != nullptr && (state.has_ended || state.is_stuck))
    queue->flush(std::min(timeout, util::log_queue::flush_timeout));
  if (state.has_ended)
    return {state.failure ? kind::failed : kind::clean,
            runtime::to_caf_error(state.failure),
            {}};
  return {kind::deadline_passed, runtime::to_caf_error(state.failure),
          get_name_table().list_live_names()};
}

caf::expected<supervisor> supervisor::launch(caf::actor_system& system,
                                             supervisor_spec spec,
                                             supervise_options options) {
  if (auto error = runtime::check_init(system))
    return error;
  child_spec root{std::move(spec)};
  auto env = std::make_shared<runtime::environment>(
    system, std::move(options.factories), std::move(options.shared));
  try {
    if (options.log)
      env->log = util::log_queue::writer{
        std::make_shared<util::log_queue>(std::move(options.log))};
    supervision::validate_spec(
      root, runtime::make_local_validation_context(env->factories));
    if (options.events)
      env->events.add(*options.events);
  } catch (const util::error_exception& exception) {
    return runtime::to_caf_error(exception.get_error());
  } catch (const std::system_error& error) {
    return runtime::to_caf_error(util::error{
      errc::start_failed,
      "cannot create a thread for supervise_options::log: {}", error.what()});
  }
  auto lifecycle = std::make_shared<runtime::lifecycle_monitor>();
  runtime::supervisor_setup setup{{}, env, lifecycle};
  setup.roots.push_back(std::move(root));
  return supervisor{system.spawn<runtime::supervisor_actor>(std::move(setup)),
                    env, lifecycle};
}

supervisor& supervisor::operator=(supervisor&& other) noexcept {
  supervisor previous{std::move(*this)};
  supervisor_control::operator=(std::move(other));
  return *this;
}

supervisor::~supervisor() {
  if (!lifecycle_)
    return;
  request_shutdown(actor_);
  // The actor of another tree may destroy a child that owns this tree. Unlike
  // `shutdown`, this waits there, so that no successor of that child overlaps.
  if (const auto* current = caf_compat::exit_trapping_actor::get_current();
      current == nullptr || current->ctrl() != actor_->ctrl())
    wait_for_end(forever, true);
  // The caller may next destroy objects that the log sink refers to.
  if (auto* queue = find_log_queue(*env_))
    queue->close();
}

caf::error supervisor::run() {
  end_when_idle();
  return wait(forever, true).failure;
}

void supervisor::end_when_idle() {
  runtime::state_machine_actor::post<runtime::supervisor_actor>(
    caf::actor_cast<caf_compat::handle>(actor_),
    [](auto& self) { self.end_when_idle(); });
}

caf::expected<supervisor> supervise(caf::actor_system& system,
                                    supervisor_spec spec,
                                    supervise_options options) {
  if (auto error = runtime::check_may_block())
    return error;
  auto owner = supervisor::launch(system, std::move(spec), std::move(options));
  if (owner)
    if (auto failure = owner->wait_until_started())
      return failure;
  return owner;
}

caf::expected<caf::strong_actor_ptr>
detail::restartable_spawner::spawn(caf::actor_system& system, factory_ptr code,
                                   uint32_t max_restarts) {
  const auto& interface = *code->accepts();
  supervisor_spec spec{"restartable"};
  spec.intensity(UINT32_MAX, duration{1})
    .backoff({.limit = backoff::no_limit})
    .child(child_spec{"actor", std::move(code)}.restart(transient).max_restarts(
      max_restarts));
  auto owner = supervisor::launch(system, std::move(spec));
  if (!owner)
    return std::move(owner.error());
  auto ref = owner->get_name_table().get_ref("actor", interface, {}, false);
  if (!ref)
    return ref;
  (*ref)->get()->attach_functor([tree = owner->handle().address()] {
    request_shutdown(caf::actor_cast<caf::actor>(tree));
  });
  owner->end_when_idle();
  owner->lifecycle_ = nullptr; // The handle owns the tree from here on.
  return ref;
}

} // namespace swactor
