#pragma once

// What the manual's excerpts take for granted of the program around them.

#include <caf/all.hpp>
#include <swactor/all.hpp>
#include <swactor/http/monitor.hpp>

#include <iostream>

using namespace swactor;
using namespace std::chrono_literals;

#if CAF_MAJOR_VERSION >= 1
using database_actor = caf::typed_actor<caf::result<int32_t>(std::string)>;
#else
using database_actor =
  caf::typed_actor<caf::replies_to<std::string>::with<int32_t>>;
#endif
using calculator = database_actor;
using trainer_actor = database_actor;

database_actor::behavior_type database(std::string dsn);
trainer_actor::behavior_type trainer();
caf::behavior adder(int step);
caf::behavior api(caf::actor db);

struct cache : caf::event_based_actor {
  cache(caf::actor_config& config, database_actor db);
};

struct store : caf::event_based_actor {
  store(caf::actor_config& config, child_context me);
};

struct queue {
  void step();
};

int report(const caf::error& cause);

extern caf::actor_system_config cfg;
extern caf::actor_system sys;
extern std::string dsn;
extern node_config settings;
extern factories types;
extern caf::actor my_actor;
extern caf::expected<supervisor> owner;
