// Strategies, limits, nesting and pools.

#include "support/workers.hpp"

#include <format>

using namespace swactor;
using namespace swactor::test;
using namespace std::string_literals;

namespace {

/// Restarts the child that its parameter names, with the one that exited.
class paired_strategy : public restart_strategy {
public:
  explicit paired_strategy(argument_reader& parameters)
    : partner_(parameters.get<std::string>("partner")) {}

  decision on_exit(const child_exit& exit, const siblings&) override {
    if (exit.reason.ends_with("boom"))
      throw std::runtime_error{"strategy error"};
    return decision::restart({partner_});
  }

private:
  std::string partner_;
};

struct three_child_tree : local_tree {
  void start_with_three_children(supervisor_spec spec) {
    start_tree(
      spec.child(make_traced_child("a"))
        .child(make_traced_child("b"))
        .child(make_traced_child("c")),
      {.factories = factories{}.add_strategy<paired_strategy>("paired")});
  }
};

/// Adds children to the root without waiting for each.
void add_pool_children(const supervisor& pool, size_t count) {
  for (size_t i = 0; i < count; ++i)
    send_anonymously(pool.handle(), add_child_atom_v, child_spec{});
}

} // namespace

TEST_CASE_METHOD(three_child_tree, "one_for_one_restart") {
  start_with_three_children(make_unlimited_supervisor());
  auto token = get_status("b").token;
  send_text("b", "throw");
  REQUIRE(await_generation("b", 2));
  CHECK(log.take_lines() == lines{"end b", "start b"});
  CHECK(get_status("b").token > token);
  CHECK_THAT(get_status("b").last_exit, contains("boom"));
  CHECK(get_status("a").restarts + get_status("c").restarts == 0);
}

TEST_CASE_METHOD(three_child_tree, "all_for_one_restart") {
  start_with_three_children(make_unlimited_supervisor().strategy(one_for_all));
  send_text("b");
  REQUIRE(await_generation("c", 2));
  CHECK(log.take_lines()
        == lines{"end b", "end c", "end a", "start a", "start b", "start c"});
}

TEST_CASE_METHOD(three_child_tree, "rest_for_one restarts the later children") {
  start_with_three_children(make_unlimited_supervisor().strategy(rest_for_one));
  send_text("b");
  REQUIRE(await_generation("c", 2));
  CHECK(log.take_lines() == lines{"end b", "end c", "start b", "start c"});
}

TEST_CASE_METHOD(three_child_tree,
                 "notify reports an exit and restarts nothing") {
  start_with_three_children(make_unlimited_supervisor().strategy(notify));
  send_text("b");
  CHECK(await_next_event(event_kind::failed, "b").reason == "crash");
  CHECK(get_status("b").state == child_state::failed);
  CHECK(log.take_lines() == lines{"end b"});
}

TEST_CASE_METHOD(local_tree, "max_restarts_exceeded") {
  start_tree(make_unlimited_supervisor()
               .child(make_traced_child("a").max_restarts(2))
               .child(make_traced_child("b")));
  for (uint32_t count = 1; count <= 3; ++count) {
    REQUIRE(await_generation("a", count));
    send_text("a");
  }
  CHECK_THAT(await_next_event(event_kind::gave_up, "a").reason,
             contains("max_restarts of 2"));
  CHECK(get_status("a").state == child_state::failed);
  CHECK(await_generation("b", 1));
  CHECK_THAT(describe(tree->lookup("a").error()), contains("gave up"));
  auto result = tree->shutdown();
  CHECK(result.outcome == shutdown_outcome::failed);
  CHECK_THAT(describe(result.failure), contains("'a'") && contains("crash"));
}

TEST_CASE_METHOD(local_tree, "supervisor_itself_dies") {
  start_tree(
    make_unlimited_supervisor()
      .child(make_traced_child("a"))
      .child(make_unlimited_supervisor("inner").child(make_traced_child("b"))));
  auto reason =
    GENERATE(caf::exit_reason::kill, caf::exit_reason::user_shutdown);
  if (GENERATE(false, true)) {
    caf::anon_send_exit(tree->handle(), reason);
  } else {
    spawn_in(system, [supervisor_handle = tree->handle(),
                      reason](caf::event_based_actor* self) {
      self->link_to(supervisor_handle);
      self->quit(reason);
    });
  }
  CHECK(await_exit_reason(tree->handle()) == describe(reason));
  CHECK_THAT(log.take_lines(), Catch::UnorderedEquals(lines{"end a", "end b"}));
  CHECK(tree->wait().outcome
        == (reason == caf::exit_reason::kill ? shutdown_outcome::failed
                                             : shutdown_outcome::clean));
}

TEST_CASE_METHOD(three_child_tree,
                 "an actor that is linked to a failing tree gets the cause") {
  start_with_three_children(make_unlimited_supervisor().intensity(0, 1s));
  auto linked_actor = spawn_in(
    system, [supervisor_handle = tree->handle()](caf::event_based_actor* self) {
      self->link_to(supervisor_handle);
      return make_counter_behavior(self);
    });
  require_value(request_blocking<int>(linked_actor, 1));
  send_text("b");
  CHECK_THAT(await_exit_reason(linked_actor),
             contains("'b': crash -> 'root' exceeded"));
}

TEST_CASE_METHOD(local_tree, "an escalation carries the chain of causes") {
  auto inner = make_unlimited_supervisor("inner").intensity(0, 1h).child(
    make_traced_child("b"));
  start_tree(make_unlimited_supervisor()
               .intensity(1, 1h)
               .child(make_traced_child("a"))
               .child(inner));
  send_text("b");
  REQUIRE(await_generation("inner", 2));
  send_text("b", "throw");
  auto result = tree->wait();
  CHECK(get_errc(result.failure) == errc::escalated);
  CHECK_THAT(describe(result.failure),
             Catch::Matches("'b': .*boom -> 'inner' exceeded 0 restarts.* -> "
                            "'root' exceeded 1 restart .*"));
  CHECK(log.take_lines() == lines{"end b", "start b", "end b", "end a"});
}

TEST_CASE_METHOD(local_tree, "a significant child's end shuts the tree down") {
  start_tree(make_unlimited_supervisor()
               .auto_shutdown(auto_shutdown::all_significant)
               .child(make_traced_child("a"))
               .child(make_traced_child("b").restart(transient).significant())
               .child(make_traced_child("c").restart(temporary).significant()));
  send_text("b", "normal");
  REQUIRE(await_state("b", child_state::finished));
  send_text("c", "shutdown");
  CHECK(tree->wait().outcome == shutdown_outcome::clean);
  CHECK(log.take_lines() == lines{"end b", "end c", "end a"});
}

TEST_CASE_METHOD(three_child_tree, "a custom strategy is chosen by name") {
  start_with_three_children(
    make_unlimited_supervisor().strategy("paired", {{"partner", {"a"}}}));
  send_text("c");
  REQUIRE(await_generation("c", 2));
  CHECK(log.take_lines() == lines{"end c", "end a", "start a", "start c"});
  send_text("c", "throw");
  CHECK_THAT(describe(tree->wait().failure),
             contains("'paired' threw: strategy error"));
}

TEST_CASE_METHOD(three_child_tree,
                 "a strategy that names an unknown child escalates") {
  start_with_three_children(
    make_unlimited_supervisor().strategy("paired", {{"partner", {"z"}}}));
  send_text("c");
  CHECK_THAT(describe(tree->wait().failure), contains("unknown child 'z'"));
}

TEST_CASE_METHOD(
  local_tree,
  "backoff.limit ends a crash loop that is slower than the intensity window") {
  auto start_time = boot_clock::now();
  start_tree(
    supervisor_spec{"root"}
      .intensity(2, 1ms)
      .backoff({.base = 5ms, .limit = 4})
      .child(make_traced_child("a", {.on_init = make_throwing_hook(2)})));
  send_text("a");
  CHECK_THAT(await_next_event(event_kind::gave_up, "a").reason,
             contains("5 times in a row"));
  CHECK(boot_clock::now() - start_time >= 5ms + 10ms + 20ms);
  CHECK(get_status("root").state == child_state::running);
}

TEST_CASE_METHOD(local_tree, "a thousand restarts never collide on the name") {
  start_tree(
    make_unlimited_supervisor().child(child("a", make_counter_behavior)));
  for (int iteration = 0; iteration < 1000; ++iteration) {
    auto previous = require_value(tree->lookup("a"));
    send_anonymously(previous, "crash"s);
    await_next_event(event_kind::restarting, "a");
    await_next_event(event_kind::started, "a");
    REQUIRE(get_status("a").restarts == iteration + 1U);
    REQUIRE(require_value(tree->lookup("a")) != previous);
  }
}

TEST_CASE_METHOD(local_tree,
                 "a middle supervisor's deadline leaves no descendant") {
  auto blocking_task = [](const std::stop_token& stop,
                          const child_context& context, const trace& log) {
    // It ends only once its sibling, which is stopped after it, has been
    // killed.
    log.await_line("end a");
    log.add(
      std::format("end {}{}", context.name(),
                  stop.stop_requested() ? "" : " without a stop request"));
  };
  auto middle =
    make_unlimited_supervisor("middle")
      .child(make_traced_child("a"))
      .child(task("b", blocking_task, this_child, log).shutdown(forever));
  start_tree(
    make_unlimited_supervisor().child(child_spec{middle}.shutdown(10ms)));
  CHECK_FALSE(tree->stop("middle"));
  CHECK(log.take_lines() == lines{"end a", "end b"});
  CHECK(tree->list().empty());
}

TEST_CASE_METHOD(local_tree, "a pool grows by its model or by a spec") {
  start_tree(
    make_unlimited_supervisor().child(make_unlimited_supervisor("pool").pool(
      make_traced_child("model").restart(transient))));
  CHECK(require_value(tree->add("pool")) == "pool-1");
  CHECK(require_value(tree->add("pool", child_spec{}.named("chosen")))
        == "chosen");
  CHECK(require_value(tree->add("pool", child("", make_counter_behavior)))
        == "pool-2");
  CHECK(log.take_lines() == lines{"start pool-1", "start chosen"});
  send_text("pool-1");
  REQUIRE(await_generation("pool-1", 2));
  send_text("pool-1", "normal");
  CHECK(wait_until([this] { return !has_child("pool-1"); }));
}

TEST_CASE_METHOD(local_tree, "a pool stops its children together") {
  // No task returns before all three have a stop request.
  auto wait_for_siblings = [](const std::stop_token& stop,
                              const child_context& context, const trace& log) {
    std::stop_callback on_stop{stop, [&] { log.add(context.name()); }};
    if (!log.await_line("root-1") || !log.await_line("root-2")
        || !log.await_line("root-3"))
      throw std::runtime_error{"a sibling got no stop request"};
  };
  start_tree(make_unlimited_supervisor().pool(
    task("model", wait_for_siblings, this_child, log)));
  for (int i = 0; i < 3; ++i)
    require_value(tree->add());
  CHECK(tree->shutdown().outcome == shutdown_outcome::clean);
}

TEST_CASE_METHOD(local_tree, "a burst of crashes and stops loses no child") {
  constexpr size_t count = 3000;
  start_tree(
    make_unlimited_supervisor().pool(child("model", make_counter_behavior)));
  add_pool_children(*tree, count);
  REQUIRE(wait_until([this] { return tree->list().size() == count; }));
  for (const auto& entry : tree->list())
    send_text(entry.name);
  CHECK(wait_until([this] {
    return std::ranges::count_if(require_value(tree->status()).children,
                                 [](const auto& entry) {
                                   return entry.restarts == 1
                                          && entry.state
                                               == child_state::running;
                                 })
           == count;
  }));
  CHECK(tree->shutdown().outcome == shutdown_outcome::clean);
}

TEST_CASE_METHOD(local_tree,
                 "a large pool restarts and stops all its children") {
  constexpr size_t count = 1000;
  start_tree(make_unlimited_supervisor().pool(make_traced_child("model")));
  std::vector<caf::actor> instances;
  while (instances.size() < count)
    instances.push_back(
      require_value(tree->lookup(require_value(tree->add()))));
  auto starts = log.take_lines();
  for (const auto& entry : instances)
    send_anonymously(entry, std::string{"crash"});
  auto restarts = log.take_lines(2 * count);
  std::erase_if(restarts, [](auto& line) { return line.starts_with("end "); });
  std::ranges::sort(starts);
  std::ranges::sort(restarts);
  CHECK(restarts == starts);
  CHECK(tree->shutdown().outcome == shutdown_outcome::clean);
  CHECK(log.take_lines().size() == count);
}
