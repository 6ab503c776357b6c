#pragma once

// What both programs share. It knows nothing of supervision.

#include "portable.hpp"

#include <iostream>

/// Converts miles to kilometres. It has a bug: text that is no number makes
/// `stod` throw, which ends the actor.
inline caf::behavior converter(caf::event_based_actor*, double factor) {
  return {
    [factor](const std::string& miles) { return std::stod(miles) * factor; },
  };
}

/// Converts each line of standard input.
inline void serve(caf::actor_system& system, const caf::actor& worker) {
  caf::scoped_actor self{system};
  for (std::string line; std::getline(std::cin, line);)
    portable::request(self, worker, line)
      .receive(
        [&](double km) { std::cout << line << " miles: " << km << " km\n"; },
        [&](const caf::error&) { std::cout << line << " miles: failed\n"; });
}
