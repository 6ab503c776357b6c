// A program that runs a tree and a node, and has its own CAF_MAIN, config
// class, type ids, port and scheduler settings. It prints only failures, so any
// output of the library fails the test too.

#include "portable.hpp"
#include "swactor/all.hpp"

#include <caf/io/middleman.hpp>

#include <unistd.h>

#include <csignal>
#include <format>
#include <iostream>

struct order {
  int count = 0;
};

CAF_BEGIN_TYPE_ID_BLOCK(shop, caf::first_custom_type_id)
CAF_ADD_TYPE_ID(shop, (order))
CAF_END_TYPE_ID_BLOCK(shop)

#if CAF_MAJOR_VERSION >= 1
constexpr char threads_key[] = "caf.scheduler.max-threads";
constexpr char policy_key[] = "caf.scheduler.policy";
constexpr const char* sharing = "sharing";

bool inspect(auto& inspector, order& value) {
  return inspector.apply(value.count);
}
#else
constexpr char threads_key[] = "scheduler.max-threads";
constexpr char policy_key[] = "scheduler.policy";
constexpr auto sharing = caf::atom("sharing");

template <class Inspector>
typename Inspector::result_type inspect(Inspector& inspector, order& value) {
  return inspector(value.count);
}
#endif

namespace {

using namespace swactor;

void check(bool condition, std::string_view description) {
  if (condition)
    return;
  std::cerr << "check failed: " << description << '\n';
  std::_Exit(EXIT_FAILURE);
}

template <class T>
T require_value(caf::expected<T> result) {
  check(static_cast<bool>(result), result ? "" : describe(result.error()));
  return std::move(*result);
}

/// For each signal, its handler and whether this thread blocks it.
auto get_signal_settings() {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  std::vector<std::pair<void (*)(int), int>> settings;
  for (int number = 1; number < SIGRTMIN; ++number)
    if (struct sigaction action{}; sigaction(number, nullptr, &action) == 0)
      settings.emplace_back(action.sa_handler, sigismember(&blocked, number));
  return settings;
}

const auto initial_signal_settings = get_signal_settings();

/// A loopback address that is derived from the PID.
const auto host = std::format("127.{}.{}.{}", 64 + (getpid() >> 16),
                              (getpid() >> 8) & 255, getpid() & 255);

struct shop_config : caf::actor_system_config {
  shop_config() {
    opt_group{custom_options_, "global"}.add(price, "price", "of one item");
    set(threads_key, 1);
    set(policy_key, sharing);
    init(*this);
  }

  int32_t price = 0;
};

caf::behavior make_pricer(caf::event_based_actor*, int price) {
  return {
    [price](order request) {
      if (request.count < 0)
        throw std::range_error{"count must not be negative"};
      return request.count * price;
    },
  };
}

/// Returns -1 if the request fails.
int request_total(const caf::actor& pricer, int count) {
  int total = -1;
  caf::scoped_actor self{pricer->home_system()};
  portable::request(self, pricer, order{count})
    .receive([&](int response) { total = response; }, [](const caf::error&) {});
  return total;
}

/// Publishes a ref on a port of the program's own, and crashes its actor from
/// another actor system, which knows nothing of the library.
void serve_plain_client(caf::actor_system& system, const control& owner) {
  auto pricer = require_value(owner.ref("pricer"));
  auto port =
    require_value(system.middleman().publish(pricer, 0, host.c_str()));
  caf::actor_system_config client_config;
#if CAF_MAJOR_VERSION < 1
  client_config.add_message_types<caf::id_block::shop>();
#endif
  caf::actor_system client_system{client_config.load<caf::io::middleman>()};
  auto remote =
    require_value(client_system.middleman().remote_actor(host, port));
  check(request_total(remote, 2) == 14, "the option and the type arrive");
  auto events = owner.events();
  check(request_total(remote, -1) == -1, "the actor fails");
  for (event next; next.kind != event_kind::started || next.child != "pricer"
                   || number(next.generation) != 2;)
    next = require_value(events.next(portable::timeout));
  check(request_total(remote, 3) == 21, "the published ref follows a restart");
  check(get_signal_settings() == initial_signal_settings,
        "the signals are untouched");
}

void run_tree(caf::actor_system& system, int price) {
  auto spec =
    supervisor_spec{"shop"}.child(child("pricer", make_pricer, price));
  serve_plain_client(system, require_value(supervise(system, spec)));
}

void run_node(caf::actor_system& system, int price) {
  auto data_directory =
    std::filesystem::temp_directory_path() / std::format("swactor-{}", host);
  auto spec = supervisor_spec{"shop"}.child(child_of_type("pricer", "pricer"));
  auto started_node =
    require_value(node::start(system,
                              {.name = "a",
                               .listen = {host, 14200},
                               .data_dir = data_directory,
                               .cluster_trees = {spec}},
                              factories{}.add("pricer", make_pricer, price)));
  serve_plain_client(system, started_node);
  check(!started_node.stop(), "the node stops cleanly");
  remove_all(data_directory);
}

void caf_main(caf::actor_system& system, const shop_config& config) {
  check(caf::get_or(config, threads_key, 0) == 1, "its one worker is kept");
  run_tree(system, config.price);
  run_node(system, config.price);
}

} // namespace

CAF_MAIN(caf::id_block::shop, caf::io::middleman)
