// Common mistakes, each with a part of the one error that it must give.

#include "swactor/local.hpp"

#include <caf/all.hpp>
#include <caf/io/broker.hpp>

using namespace swactor;

caf::behavior adder(caf::event_based_actor*, int step);
caf::behavior keeper(caf::event_based_actor*, std::unique_ptr<int> value);
caf::behavior server(caf::io::broker*);
void blocking(caf::blocking_actor*);
void loop_without_token(int limit);
int loop_with_count(const std::stop_token&);

struct plain_state {};

struct cache : caf::event_based_actor {
  cache(caf::actor_config& config, int size);
};

struct blocker : caf::blocking_actor {
  using blocking_actor::blocking_actor;
};

void specs(supervisor_spec& app) {
  // error: does not take these arguments
  app.child(child("a", adder));
  // error: does not take these arguments
  app.child(child("a", adder, std::string{"one"}));
  // error: does not take these arguments
  app.child(child<cache>("a", 1, 2));
  // error: run blocking code as a swactor::task
  app.child(child("a", blocking));
  // error: run blocking code as a swactor::task
  app.child(child<blocker>("a"));
  // error: a broker cannot be supervised
  app.child(child("a", server));
  // error: this is no actor
  app.child(child<plain_state>("a"));
  // error: this is no actor
  app.child(child("a", [](auto*) { return caf::behavior{}; }));
  // error: this is no actor
  app.child(child("a", caf::actor{}));
  // error: make the value with swactor::per_start
  app.child(child("a", keeper, std::make_unique<int>()));
  // error: the only spawn option
  app.child(child<caf::linked>("a", adder, 1));
  // error: takes a std::stop_token
  app.child(task("a", loop_without_token, 1));
  // error: returns void or a caf::error
  app.child(task("a", loop_with_count));
}

void types(factories& known, argument_reader& args) {
  // error: does not take these arguments
  known.add("a", adder, from_args<std::filesystem::path>("step"));
  // error: an argument is a std::string, bool, number
  args.get<plain_state>("state");
}

void owners(caf::actor_system& system, supervisor& tree) {
  // error: the tree stops when its owner is dropped
  supervise(system, supervisor_spec{"app"});
  // error: no matching
  tree.ref<cache>("a");
  // error: no matching
  ref_to<cache>("a");
}
