// Assumptions that `caf_compat/` makes about CAF's internals. A failure here
// means that CAF has changed.

#include "caf_compat/core.hpp"
#include "support/workers.hpp"

#include <caf/actor_registry.hpp>

using namespace swactor;
using namespace swactor::test;

TEST_CASE_METHOD(local_system, "CAF never sets is_exiting_flag") {
  auto actor = GENERATE(false, true)
                 ? spawn_in<caf::detached>(system, make_counter_behavior)
                 : spawn_in(system, make_counter_behavior);
  auto target = caf::actor_cast<caf_compat::handle>(actor);
  require_value(request_blocking<int>(actor, 1));
  CHECK_FALSE(caf_compat::has_exited(target));
  caf::anon_send_exit(actor, caf::exit_reason::kill);
  CHECK(wait_until([&] { return caf_compat::has_exited(target); }));
  CHECK_FALSE(target->get()->getf(caf_compat::is_exiting_flag));
}

TEST_CASE_METHOD(local_system, "the scheduler runs and releases a job once") {
  auto run_count = std::make_shared<std::atomic<int>>();
  caf_compat::post_to_scheduler(
    system, [this, run_count](caf_compat::execution_context* context) {
      caf_compat::post_to_scheduler(
        system, [run_count](caf_compat::execution_context*) { ++*run_count; },
        context);
    });
  CHECK(wait_until([&] { return run_count.use_count() == 1; }));
  CHECK(*run_count == 1);
}

TEST_CASE_METHOD(local_system, "detach_monitor removes exactly one monitor") {
  trace log;
  auto target = caf::actor_cast<caf_compat::handle>(
    spawn_in(system, make_counter_behavior));
  caf_compat::attach_monitor(target, [log] { log.add("kept"); });
  auto id = caf_compat::attach_monitor(target, [log] { log.add("removed"); });
  caf_compat::attach_monitor(target, [log] { log.add("kept"); });
  caf_compat::detach_monitor(target, id);
  caf_compat::send_kill({}, target, nullptr);
  CHECK(log.take_lines(2) == lines{"kept", "kept"});
}

TEST_CASE_METHOD(local_system, "the registry holds one strong reference") {
  auto actor = caf_compat::make_inline_actor(
    system,
    [](caf_compat::mailbox_element_ptr, caf_compat::execution_context*) {});
  CHECK_FALSE(caf_compat::is_held_only_by_registry(actor));
  system.registry().put(actor->id(), actor);
  CHECK(caf_compat::is_held_only_by_registry(actor));
  // The copy adds a reference.
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
  auto second_handle = actor;
  CHECK_FALSE(caf_compat::is_held_only_by_registry(second_handle));
  caf_compat::end_inline_actor(actor, {});
  CHECK(system.registry().get(actor->id()) == nullptr);
}
