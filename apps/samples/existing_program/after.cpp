// The same program, supervised. One bad line costs only its own answer.

#include "converter.hpp"

#include <swactor/local.hpp>

#include <syncstream>

struct config : caf::actor_system_config {
  config() {
    swactor::init_local(*this);
  }
};

void print(swactor::log_level, std::string_view text) {
  std::osyncstream{std::cerr} << text << '\n';
}

void caf_main(caf::actor_system& system, const config&) {
  auto spec = swactor::supervisor_spec{"app"}.child(
    swactor::child("converter", converter, 1.609344));
  auto app = swactor::supervise(system, spec, {.log = print});
  if (!app) {
    std::cerr << swactor::describe(app.error()) << '\n';
    return;
  }
  // Unlike the handle from `spawn`, a ref follows the actor through restarts.
  serve(system, *app->ref("converter"));
}

CAF_MAIN()
