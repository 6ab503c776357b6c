// The lifetime of refs, their default timeout, and the messages that they drop.

#include "runtime/expiry_timer.hpp"
#include "runtime/name_table.hpp"
#include "support/memory.hpp"
#include "support/workers.hpp"

using namespace swactor;
using namespace swactor::test;

namespace {

/// A tree whose child "a" stays in its second start until `restart` opens.
struct restarting_tree : local_tree {
  restarting_tree() {
    auto block_second_start = [restart =
                                 restart](const child_context& context) {
      if (number(context.generation()) == 2)
        restart.wait();
    };
    auto collect_drops = [drop_lines = drop_lines](log_level,
                                                   std::string_view text) {
      if (text.contains("dropped"))
        drop_lines.add(text);
    };
    start_tree(make_unlimited_supervisor().child(
                 make_traced_child("a", {.on_init = block_second_start})),
               {.log = collect_drops});
    send_text("a");
    REQUIRE(restart.await_waiter());
  }

  ~restarting_tree() {
    restart.open();
  }

  gate restart;
  trace drop_lines;
};

bool is_destroyed(const caf::actor_addr& address) {
  return caf::actor_cast<caf::strong_actor_ptr>(address) == nullptr;
}

} // namespace

TEST_CASE_METHOD(local_tree, "a ref is shared until its last handle is gone") {
  start_tree(
    make_unlimited_supervisor().child(child("a", make_counter_behavior)));
  auto ref = require_value(tree->ref("a"));
  CHECK(require_value(tree->ref("a")) == ref);
  auto address = ref.address();
  ref = nullptr;
  CHECK(is_destroyed(address));
  CHECK(require_value(request_blocking<int>(require_value(tree->ref("a")), 1))
        == 1);
}

TEST_CASE_METHOD(restarting_tree,
                 "a ref without a handle delivers the messages that it holds") {
  auto ref = require_value(tree->ref("a"));
  auto address = ref.address();
  send_anonymously(std::exchange(ref, nullptr), 40);
  caf::scoped_actor self{system};
  auto request = request_as(self, require_value(tree->ref("a")), 2);
  restart.open();
  CHECK(require_value(await_response<int>(request)) == 42);
  CHECK(wait_until([&] { return is_destroyed(address); }));
  CHECK(tree->get_ref_drop_counts() == ref_drop_counts{});
}

TEST_CASE_METHOD(local_tree, "a pool's add, ref, remove loop leaks no memory") {
  start_tree(
    make_unlimited_supervisor().pool(child("model", make_counter_behavior)));
  bool drops_ref_first = GENERATE(false, true);
  CHECK(measure_heap_growth(1000,
                            [&] {
                              auto name = require_value(tree->add());
                              auto ref = require_value(tree->ref(name));
                              if (drops_ref_first)
                                ref = nullptr;
                              REQUIRE_FALSE(tree->remove(name));
                            })
        < 64);
}

TEST_CASE_METHOD(local_tree, "refs with distinct options leak no memory") {
  start_tree(
    make_unlimited_supervisor().child(child("a", make_counter_behavior)));
  duration wait = 1s;
  CHECK(measure_heap_growth(
          1000, [&] { require_value(tree->ref("a", {.wait = ++wait})); })
        < 16);
}

TEST_CASE_METHOD(local_tree, "held messages leave no timer behind") {
  // The name table is driven directly, so that the ref holds each message.
  runtime::name_table names{system, {}, {}};
  auto instance = spawn_in(system, make_counter_behavior);
  runtime::binding running{
    .state = child_state::running,
    .traits = names.intern({.interface = actor_interface{}}),
    .handle = caf::actor_cast<caf::strong_actor_ptr>(instance)};
  CHECK(measure_heap_growth(
          1000,
          [&] {
            names.set("a", {.state = child_state::restarting});
            send_anonymously(require_value(detail::get_typed_ref<caf::actor>(
                               names, "a", {.wait = 1h})),
                             1);
            names.set("a", running);
            require_value(request_blocking<int>(instance, 0));
          })
        < 64);
  CHECK(require_value(request_blocking<int>(instance, 0)) == 2000);
}

TEST_CASE_METHOD(local_tree, "an observer keeps nothing of trees that ended") {
  auto observer = spawn_in(system, []() -> caf::behavior {
    return {[](const event&) {}, [](int value) { return value; }};
  });
  CHECK(measure_heap_growth(500,
                            [&] {
                              require_value(
                                supervise(system, make_unlimited_supervisor()))
                                .subscribe(observer);
                              require_value(request_blocking<int>(observer, 0));
                            })
        < 64);
}

TEST_CASE_METHOD(local_tree, "observers that exit leak no memory") {
  start_tree(make_unlimited_supervisor());
  CHECK(measure_heap_growth(1000,
                            [&] {
                              caf::scoped_actor observer{system};
                              tree->subscribe(observer);
                            })
        < 16);
}

TEST_CASE_METHOD(restarting_tree,
                 "each dropped message is counted, and few lines are logged") {
  constexpr uint64_t count = 500;
  auto full = require_value(tree->ref("a", {.wait = forever, .capacity = 1}));
  auto expiring = require_value(tree->ref("a", {.wait = 1ms}));
  send_anonymously(full, 1);
  for (uint64_t index = 0; index < count; ++index) {
    send_anonymously(full, 1);
    send_anonymously(expiring, 1);
  }
  // Messages expire in order.
  CHECK(get_errc(request_blocking<int>(expiring, 1)) == errc::unavailable);
  restart.open();
  REQUIRE(await_generation("a", 2));
  CHECK(require_value(request_blocking<int>(full, 1)) == 2);
  REQUIRE_FALSE(tree->stop("a"));
  send_anonymously(full, 1);
  CHECK(tree->get_ref_drop_counts()
        == ref_drop_counts{
          .timeout = count + 1, .queue_full = count, .unavailable = 1});

  tree->shutdown();
  auto logged = drop_lines.take_lines();
  uint64_t logged_count = 0;
  for (std::string_view prefix = "refs dropped "; const auto& line : logged) {
    CHECK_THAT(line, contains("'a' is "));
    logged_count +=
      line.starts_with(prefix) ? std::stoull(line.substr(prefix.size())) : 1;
  }
  CHECK(logged_count == 2 * count + 2);
  CHECK(logged.size() < 20);
}

TEST_CASE_METHOD(restarting_tree,
                 "messages that a ref holds when its tree ends are counted") {
  send_anonymously(require_value(tree->ref("a")), 1);
  tree->shutdown(0s);
  REQUIRE(await_state("a", child_state::stopping));
  restart.open();
  tree->wait();
  CHECK(tree->get_ref_drop_counts() == ref_drop_counts{.unavailable = 1});
  CHECK(drop_lines.take_lines().size() == 1);
}

TEST_CASE("a message's deadline is never early, and at most 1/32 late") {
  using runtime::expiry_timer;
  duration timeout = GENERATE(as<duration>{}, 1ns, 33ns, 1ms, 39s, 24h);
  std::set<time_point> deadlines;
  for (int64_t step = 0; step < 1000; ++step) {
    time_point now{1h + timeout * step / 1000};
    auto deadline = expiry_timer::compute_deadline(now, timeout);
    REQUIRE(deadline >= now + timeout);
    REQUIRE(deadline <= now + timeout + std::max<duration>(timeout / 32, 1ns));
    deadlines.insert(deadline);
  }
  CHECK(deadlines.size() <= 65);
  CHECK(expiry_timer::compute_deadline(time_point{1h}, forever) == never);
}
