// A node for the chaos and stress tests, whose children block CAF's workers and
// saturate the connections. Sleepers and pumps start once the file `trigger`
// exists.

#include "node/sample_types.hpp"

#include <swactor/program/node_main.hpp>
// The APIs for sending and for timers differ between CAF versions.
#include <caf_compat/core.hpp>

#include <sstream>
#include <thread>

namespace {

using namespace std::chrono_literals;
using namespace swactor;
using std::filesystem::path;

/// Runs `work` in a handler periodically, while the file `trigger` exists.
class periodic_actor : public caf::event_based_actor {
public:
  using job = std::function<void(periodic_actor&)>;

  periodic_actor(caf::actor_config& config, path trigger, duration interval,
                 job work)
    : event_based_actor(config),
      trigger_(std::move(trigger)),
      interval_(interval),
      work_(std::move(work)) {}

  caf::behavior make_behavior() override {
    schedule_tick();
    return {[this](caf::tick_atom) {
      if (exists(trigger_))
        work_(*this);
      schedule_tick();
    }};
  }

private:
  void schedule_tick() {
    caf_compat::call_after(system(), interval_, [self = address()] {
      caf_compat::send(nullptr, caf::actor_cast<caf_compat::handle>(self),
                       caf::make_message(caf::tick_atom_v));
    });
  }

  path trigger_;
  duration interval_;
  job work_;
};

/// Sends 8 MiB at once, twice a second.
class pump : public periodic_actor {
public:
  pump(caf::actor_config& config, path trigger, const std::string& sink_name,
       const child_context& self)
    : periodic_actor(config, std::move(trigger), 500ms,
                     [sink = self.ref(sink_name)](periodic_actor& sender) {
                       auto payload = caf::make_message(
                         caf::put_atom_v, std::string(1U << 20U, 'x'));
                       for (int i = 0; sink && i < 8; ++i)
                         caf_compat::send(
                           sender.ctrl(),
                           caf::actor_cast<caf_compat::handle>(*sink), payload);
                     }) {}
};

/// On the request "SINK COUNT SIZE", sends COUNT messages of SIZE bytes to
/// SINK.
caf::behavior sender(caf::event_based_actor* self, child_context context) {
  return {[self, context](const std::string& request) {
    self->make_response_promise().deliver(request);
    std::string name;
    size_t message_count = 0;
    size_t message_size = 0;
    std::istringstream{request} >> name >> message_count >> message_size;
    auto target = caf::actor_cast<caf_compat::handle>(*context.ref(name));
    auto message =
      caf::make_message(caf::put_atom_v, std::string(message_size, 'x'));
    for (size_t index = 0; index < message_count; ++index)
      caf_compat::send(self->ctrl(), target, message);
    return caf::delegated<std::string>{};
  }};
}

/// Responds to any string with the number of bytes received so far.
class sink : public caf::event_based_actor {
public:
  using event_based_actor::event_based_actor;

  caf::behavior make_behavior() override {
    return {
      [this](caf::put_atom, const std::string& payload) {
        byte_count_ += payload.size();
      },
      [this](const std::string&) { return std::to_string(byte_count_); },
    };
  }

private:
  size_t byte_count_ = 0;
};

factories make_busy_types() {
  auto make_sleeper = [](argument_reader& args) {
    periodic_actor::job sleep =
      [sleep_time = args.get<duration>("sleep")](periodic_actor&) {
        std::this_thread::sleep_for(sleep_time);
      };
    return actor_factory<periodic_actor>(args.get<path>("trigger"),
                                         duration{100ms}, sleep);
  };
  // Pumps and sinks are detached, because the sleepers block all workers.
  auto make_pump = [](argument_reader& args) {
    return actor_factory<pump, caf::detached>(
      args.get<path>("trigger"), args.get<std::string>("to"), this_child);
  };
  auto types = cli::make_sample_types();
  types.add("sleeper", make_sleeper)
    .add("pump", make_pump)
    .add("sender", actor_factory<caf::detached>(sender, this_child))
    .add("sink", actor_factory<sink, caf::detached>());
  return types;
}

} // namespace

int main(int argc, char** argv) {
  return node_main(argc, argv, make_busy_types());
}
