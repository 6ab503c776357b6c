// The leader with real hosts and registries, checked by byte and write counts.

#include "controller/cluster_controller.hpp"
#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"
#include "util/strings.hpp"
#include "worker/host_state.hpp"
#include "worker/registry_replica.hpp"

#include <catch2/catch.hpp>

#include <format>

using namespace std::literals;

namespace swactor::test {

namespace {

/// A leader and the host and registry of its node, with lossless links.
class leader_fixture : controller::cluster_controller::effects {
public:
  leader_fixture() {
    lease_.grant(coordination::lease_id{1}, never, now_);
    registry.set_leader("a", "", now_);
  }

  void elect_leader(const std::vector<supervisor_spec>& roots = {}) {
    epoch_ = util::get_successor(epoch_);
    leader.emplace(
      static_cast<controller::cluster_controller::effects&>(*this),
      controller::cluster_controller::settings{self_, {}, {strategies_}},
      coordination::leader_snapshot{epoch_,
                                    coordination::store_snapshot{keys},
                                    {{coordination::lease_id{1}, self_, 3s}}},
      now_);
    run_until_idle();
    if (!roots.empty())
      REQUIRE(execute(protocol::apply_request{protocol::flatten_all(roots)})
                .has_value());
  }

  template <class Request>
  auto submit_command(Request request) {
    auto result =
      std::make_shared<std::optional<protocol::result_of<Request>>>();
    registry.execute(
      std::move(request),
      [result](protocol::command_result&& reply) {
        *result = protocol::to_typed_result<Request>(std::move(reply));
      },
      now_);
    run_until_idle();
    return result;
  }

  template <class Request>
  protocol::result_of<Request> execute(Request request) {
    return submit_command(std::move(request))->value();
  }

  void run_until_idle() {
    do {
      now_ += 10ms;
      for (const auto& [source, bytes] : std::exchange(to_leader_, {}))
        leader->on_frame("a", source, bytes, now_);
      for (; is_store_writable && open_write_count > 0; --open_write_count)
        leader->on_committed();
      leader->advance(now_);
      for (auto slot : std::exchange(host_effects_.starting_slots, {}))
        host.on_started(slot, {});
      host.advance(now_);
      registry.advance(now_);
    } while (!to_leader_.empty()
             || (is_store_writable && open_write_count > 0));
  }

  void crash_child(const std::string& name) {
    host.on_exited(host_effects_.slots.at(name), exit_kind::failure, "crash");
    run_until_idle();
  }

  void advance_time(duration time) {
    now_ += time;
    run_until_idle();
  }

  std::map<std::string, std::string> keys;
  size_t write_count = 0;
  size_t open_write_count = 0;
  size_t max_frame_bytes = 0;
  size_t registry_bytes = 0;
  bool is_store_writable = true;
  bool is_registry_stalled = false;

private:
  struct host_effects : worker::host_state::effects {
    explicit host_effects(leader_fixture& owner) : fixture(owner) {}

    void send(std::string bytes) override {
      fixture.send_to_leader(controller::session_kind::host, std::move(bytes));
    }

    void start_instance(uint32_t slot,
                        protocol::start_command command) override {
      starting_slots.push_back(slot);
      slots[command.name] = slot;
    }

    void stop_instance(uint32_t, supervision::stop_mode) override {}
    void fence_instance(uint32_t, duration, std::string) override {}
    void log_warning(std::string_view) override {}

    leader_fixture& fixture;
    std::vector<uint32_t> starting_slots;
    std::map<std::string, uint32_t> slots;
  };

  struct registry_effects : worker::registry_replica::effects {
    explicit registry_effects(leader_fixture& owner) : fixture(owner) {}

    void send(std::string bytes) override {
      fixture.send_to_leader(controller::session_kind::registry,
                             std::move(bytes));
    }

    void on_name_changed(const std::string&,
                         const protocol::name_entry*) override {}
    void on_event(const event&) override {}

    leader_fixture& fixture;
  };

  void send_to_leader(controller::session_kind source, std::string bytes) {
    max_frame_bytes = std::max(max_frame_bytes, bytes.size());
    to_leader_.emplace_back(source, std::move(bytes));
  }

  void send(const std::string&, controller::session_kind kind,
            std::string bytes) override {
    max_frame_bytes = std::max(max_frame_bytes, bytes.size());
    if (kind == controller::session_kind::host) {
      host.on_frame(bytes, now_);
    } else if (!is_registry_stalled) {
      registry_bytes += bytes.size();
      registry.on_frame("a", bytes, now_);
    }
  }

  void write(controller::store::change_list changes) override {
    for (auto& [key, value] : changes) {
      if (value)
        keys[key] = std::move(*value);
      else
        keys.erase(key);
    }
    ++write_count;
    ++open_write_count;
  }

  void on_event(const event&) override {}

  time_point now_{1h};
  coordination::epoch epoch_{};
  coordination::member self_{"a", {}, util::incarnation{1}};
  strategies strategies_;
  worker::lease_guard lease_{1s};
  host_effects host_effects_{*this};
  registry_effects registry_effects_{*this};
  std::vector<std::pair<controller::session_kind, std::string>> to_leader_;

public:
  std::optional<controller::cluster_controller> leader;
  worker::host_state host{
    host_effects_, lease_, {}, {{{}, {}, {"job"}, {}}}, {}};
  worker::registry_replica registry{registry_effects_, self_, {}};
};

child_spec make_job(std::string name) {
  return child_of_type(std::move(name), "job");
}

constexpr size_t frame_limit_bytes =
  protocol::reliable_channel::window_bytes
  + protocol::reliable_channel::max_fragment_bytes + 1024;

} // namespace

TEST_CASE_METHOD(leader_fixture, "a large takeover is sent in bounded frames") {
  // Long names fill several windows with few children.
  const std::string name_prefix(200, 'x');
  constexpr uint32_t child_count = 4000;
  elect_leader({supervisor_spec{"root"}.child(
    make_job(name_prefix).replicas(child_count))});
  REQUIRE(host.get_instance_count() == child_count);
  auto token = registry.find_name(name_prefix + "-3999")->status.token;
  elect_leader();
  CHECK(host.get_instance_count() == child_count);
  CHECK(registry.is_current());
  CHECK(registry.find_name(name_prefix + "-3999")->status.token == token);
  CHECK(execute(protocol::status_request{}).value().trees.children.size()
        == child_count + 1);
  CHECK(max_frame_bytes > protocol::reliable_channel::window_bytes);
  CHECK(max_frame_bytes < frame_limit_bytes);
}

TEST_CASE_METHOD(leader_fixture,
                 "a response follows the snapshot of a bulk add") {
  elect_leader({supervisor_spec{"root"}});
  auto spec = make_job("idle").replicas(33'000).require("absent");
  bool has_last_name = false;
  registry.execute(protocol::add_request{"root", protocol::flatten(spec)},
                   [&](protocol::command_result&&) {
                     has_last_name =
                       registry.find_name("idle-32999") != nullptr;
                   },
                   {});
  run_until_idle();
  CHECK(has_last_name);
  CHECK(max_frame_bytes < frame_limit_bytes);
}

TEST_CASE_METHOD(leader_fixture, "a stalled registry costs a bounded backlog") {
  elect_leader({supervisor_spec{"root"}
                  .backoff(backoff::none())
                  .intensity(UINT32_MAX, 1ms)
                  .child(make_job("db"))
                  .child(make_job("once").restart(temporary))});
  is_registry_stalled = true;
  const std::string reason(util::max_reason_size, 'x');
  auto slot = uint32_t{0};
  // Each restart publishes the reason at least four times.
  constexpr uint32_t restart_count =
    3 * controller::registry_feed::max_lag_bytes / (8 * util::max_reason_size);
  for (uint32_t i = 0; i < restart_count; ++i) {
    host.on_exited(slot, exit_kind::failure, reason);
    run_until_idle();
  }
  crash_child("once");
  is_registry_stalled = false;
  registry_bytes = 0;
  advance_time(1h);
  CHECK(registry_bytes > controller::registry_feed::max_lag_bytes);
  CHECK(registry_bytes < controller::registry_feed::max_lag_bytes
                           + 4 * protocol::reliable_channel::window_bytes);
  CHECK(registry.find_name("db")->status.restarts == restart_count);
  CHECK(registry.find_name("once") == nullptr);
}

TEST_CASE_METHOD(leader_fixture, "only a restart under a limit is written") {
  elect_leader({supervisor_spec{"root"}
                  .child(make_job("unlimited"))
                  .child(make_job("limited").max_restarts(5))});
  write_count = 0;
  crash_child("unlimited");
  CHECK(write_count == 0);
  crash_child("limited");
  CHECK(write_count == 1);
}

TEST_CASE_METHOD(leader_fixture, "add and apply are refused beyond the quota") {
  elect_leader({supervisor_spec{"root"}});
  auto stored_keys = keys;
  std::vector<supervisor_spec> roots;
  roots.reserve(40);
  for (int i = 0; i < 40; ++i)
    roots.push_back(supervisor_spec{std::format("tree{}", i)}.child(
      make_job(std::format("job{}", i)).replicas(1'000'000)));
  CHECK_THAT(execute(protocol::apply_request{protocol::flatten_all(roots)})
               .error_or({})
               .message,
             Catch::Contains("40000041 children, and the limit is 1048576"));
  auto get_add_error = [this](const child_spec& spec) {
    return execute(protocol::add_request{"root", protocol::flatten(spec)})
      .error_or({})
      .message;
  };
  CHECK_THAT(get_add_error(make_job("many").replicas(UINT32_MAX)),
             Catch::Contains("the limit is 1048576"));
  CHECK_THAT(get_add_error(make_job("large").replicas(2000).args(
               {{"text", {std::string(100'000, 'x')}}})),
             Catch::Contains("the limit is 128 MiB"));
  CHECK(keys == stored_keys);
}

TEST_CASE_METHOD(leader_fixture, "children restart during a store error") {
  elect_leader({supervisor_spec{"root"}.child(make_job("db").max_restarts(5))});
  is_store_writable = false;
  auto pending_result = submit_command(
    protocol::add_request{"root", protocol::flatten(make_job("added"))});
  CHECK(host.get_instance_count() == 1);
  leader->set_store_error(util::error{errc::storage, "the store is full"});
  write_count = 0;
  crash_child("db");
  CHECK(host.get_instance_count() == 2);
  CHECK(registry.find_name("db")->status.restarts == 1);
  CHECK(execute(protocol::remove_request{"db"}).error_or({}).code
        == errc::storage);
  CHECK(execute(protocol::sync_request{}).has_value());
  CHECK_FALSE(pending_result->has_value());
  CHECK(write_count == 0);

  is_store_writable = true;
  leader->set_store_error({});
  run_until_idle();
  CHECK(pending_result->value().has_value());
  CHECK(util::decode<controller::store::child_record>(keys.at("child/db"))
          .counted_restart_count
        == 1);
}

TEST_CASE_METHOD(leader_fixture,
                 "a stored name that is not UTF-8 is still loaded") {
  elect_leader({supervisor_spec{"root"}});
  const auto name = "db\xFF"s;
  auto [key, value] = controller::store::set_child(
    {protocol::flatten_one(make_job(name)), "root", 9});
  // A record of nine fields, from before the two counts were appended.
  keys[key] = '\x09' + value->substr(1, value->size() - 3);
  elect_leader();
  CHECK(registry.find_name(name)->status.state == child_state::running);
  CHECK_THAT(
    execute(protocol::add_request{"root", protocol::flatten(make_job("x\xFF"))})
      .error_or({})
      .message,
    Catch::Contains(R"('x\xff': name: a name must be valid UTF-8)"));
}

} // namespace swactor::test
