// A user's node program, with a flag, a config and code of its own.

#include "swactor/program/node_main.hpp"

#include <boost/program_options.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/event_based_actor.hpp>

#include <iostream>
#include <latch>

namespace {

caf::behavior greeter(const std::string& greeting) {
  return {[greeting](const std::string& name) { return greeting + name; }};
}

} // namespace

int main(int argc, char** argv) {
  std::string greeting;
  caf::actor_system_config config;
  swactor::program_options options{.caf_config = &config};
  options.flags = [&greeting](auto& flags) {
    flags.add_options()("greeting", boost::program_options::value(&greeting));
  };
  options.beside = [&](caf::actor_system& system, const swactor::node& node,
                       const std::stop_token& stop) {
    if (greeting.empty() || &system.config() != &config)
      throw std::runtime_error{"there is no greeting"};
    swactor::child_options child;
    child.type = "greet";
    if (node.wait_until_joined() || !node.add("app", {"hi", child}))
      return;
    std::latch stopping{1};
    std::stop_callback wake{stop, [&stopping] { stopping.count_down(); }};
    stopping.wait();
    std::cerr << "the companion has returned\n";
  };
  auto types = [&greeting] {
    return swactor::factories{}.add("greet", greeter, greeting);
  };
  return swactor::node_main(argc, argv, types, options);
}
