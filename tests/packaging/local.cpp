// Kills a supervised actor, and succeeds once it runs again.

#include <caf/all.hpp>
#include <swactor/local.hpp>

int main() {
  caf::actor_system_config config;
  swactor::init_local(config);
  caf::actor_system system{config};
  auto make_doubler = []() -> caf::behavior {
    return {[](int x) { return 2 * x; }};
  };
  auto app =
    swactor::supervise(system, swactor::supervisor_spec{"app"}.child(
                                 swactor::child("twice", make_doubler)));
  if (!app)
    return 1;
  auto events = app->events();
  if (app->kill("twice"))
    return 1;
  while (auto next = events.next(std::chrono::minutes{1}))
    if (next->kind == swactor::event_kind::started)
      return 0;
  return 1;
}
