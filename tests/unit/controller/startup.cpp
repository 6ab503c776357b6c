#include "controller/cluster_controller.hpp"
#include "controller/single_node_store.hpp"
#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"
#include "util/strings.hpp"

#include <catch2/catch.hpp>

#include <format>

using namespace swactor;
using namespace std::literals;

namespace {

constexpr time_point start_time{1h};
constexpr protocol::session_id session{util::incarnation{1},
                                       coordination::epoch{2}, 3};
constexpr coordination::lease_id first_lease{3};

child_spec make_job_spec(std::string name) {
  return child_of_type(std::move(name), "job");
}

/// The store of a single-node cluster.
struct test_store {
  void apply_changes(const controller::store::change_list& changes) {
    for (const auto& [key, value] : changes) {
      if (value)
        keys[key] = *value;
      else
        keys.erase(key);
    }
  }

  /// Returns how many keys changed.
  size_t load_file(const supervisor_spec& root) {
    auto stored =
      controller::store::read_contents(coordination::store_snapshot{keys});
    auto changes = controller::store::reconcile_with_file(
      stored, {{root.name(), util::encode(protocol::flatten(root))}});
    apply_changes(changes);
    return changes.size();
  }

  controller::store::child_record get_child(std::string_view name) {
    return util::decode<controller::store::child_record>(
      keys.at(std::format("child/{}", name)));
  }

  void set_state(std::string_view name, supervision::persisted_state value) {
    auto record = get_child(name);
    record.stored_state = value;
    apply_changes({controller::store::set_child(record)});
  }

  std::string get_names() const {
    std::vector<std::string> result;
    for (const auto& child :
         controller::store::read_contents(coordination::store_snapshot{keys})
           .children)
      result.push_back(child.spec.name());
    return util::join(result, " ");
  }

  std::map<std::string, std::string> keys;
};

} // namespace

// -- store --------------------------------------------------------------------

TEST_CASE("a single-node store follows its file and keeps added children") {
  test_store store;
  auto file = supervisor_spec{"root"}
                .child(make_job_spec("a"))
                .child(supervisor_spec{"team"}.child(make_job_spec("b")));
  store.load_file(file);
  CHECK(store.load_file(file) == 0);
  store.apply_changes(
    {controller::store::set_child(
       {protocol::flatten_one(make_job_spec("kept")), "root", 8}),
     controller::store::set_child(
       {protocol::flatten_one(make_job_spec("orphan")), "team", 9})});
  store.load_file(supervisor_spec{"root"}
                    .child(make_job_spec("new"))
                    .child(make_job_spec("a")));
  CHECK(store.get_names() == "root new a kept");
  store.load_file(supervisor_spec{"other"});
  CHECK(store.get_names() == "other");
  CHECK(
    controller::store::read_contents(coordination::store_snapshot{store.keys})
      .definitions.size()
    == 1);
}

TEST_CASE("an inactive child stays inactive until the file changes its spec") {
  test_store store;
  store.load_file(supervisor_spec{"root"}
                    .child(make_job_spec("same"))
                    .child(make_job_spec("edited")));
  store.set_state("root", supervision::persisted_state::started);
  store.set_state("same", supervision::persisted_state::stopped);
  store.set_state("edited", supervision::persisted_state::failed);
  store.load_file(supervisor_spec{"root"}
                    .child(make_job_spec("same"))
                    .child(make_job_spec("edited").shutdown(1s)));
  CHECK(store.get_child("root").stored_state
        == supervision::persisted_state::none);
  CHECK(store.get_child("same").stored_state
        == supervision::persisted_state::stopped);
  CHECK(store.get_child("edited").stored_state
        == supervision::persisted_state::none);
}

// -- takeover -----------------------------------------------------------------

namespace {

/// A leader whose own node is the only one, and whose writes commit at once.
struct single_node_leader : controller::cluster_controller::effects {
  single_node_leader(test_store& shared_store, protocol::inventory inventory)
    : store(shared_store) {
    coordination::member self{"a", {}, session.leader};
    controller::cluster_controller leader{
      *this,
      {self, {}, {known_strategies}},
      {session.epoch,
       coordination::store_snapshot{store.keys},
       {{first_lease, self, 3s}}},
      start_time};
    inventory.host_advertisement.capabilities = {{}, {}, {"job"}, {}};
    auto send_chunk = [&](controller::session_kind source, uint64_t serial,
                          std::string chunk) {
      protocol::frame frame{
        {session.leader, session.epoch, serial}, 0, 0, {chunk}};
      leader.on_frame("a", source, util::encode(frame), start_time);
    };
    send_chunk(controller::session_kind::host, session.serial,
               util::encode(std::vector<protocol::host_report>{inventory}));
    send_chunk(controller::session_kind::registry, 1,
               util::encode(std::vector<protocol::registry_to_leader_message>{
                 protocol::names_update{true}}));
    for (leader.advance(start_time); open_write_count > 0; --open_write_count)
      leader.on_committed();
    leader.advance(start_time);
  }

  void send(const std::string&, controller::session_kind kind,
            std::string bytes) override {
    if (kind == controller::session_kind::host)
      host.receive<protocol::host_command>(
        util::decode<protocol::frame>(bytes), start_time,
        [this](protocol::host_command& command) {
          commands.push_back(command);
        });
  }

  void write(controller::store::change_list changes) override {
    store.apply_changes(changes);
    ++open_write_count;
  }

  void on_event(const event&) override {}

  test_store& store;
  strategies known_strategies;
  protocol::reliable_channel host{session, 1s};
  std::vector<protocol::host_command> commands;
  size_t open_write_count = 0;
};

} // namespace

TEST_CASE("a leader does not start trees before its own node can run them") {
  struct null_effects : controller::cluster_controller::effects {
    void send(const std::string&, controller::session_kind,
              std::string) override {}
    void write(controller::store::change_list) override {}
    void on_event(const event&) override {}
  } effects;
  strategies known_strategies;
  controller::cluster_controller::settings settings{
    {"a", {}, session.leader}, {}, {known_strategies}};
  bool is_single_node = GENERATE(true, false);
  if (is_single_node)
    settings.single_node_trees.emplace();
  controller::cluster_controller leader{
    effects, settings, {session.epoch, {}, {}}, start_time};
  // Reading a large store takes long, and the node gets no lease meanwhile.
  leader.advance(start_time + 1min);
  CHECK_FALSE(leader.has_resumed());
  leader.advance(start_time + 2min);
  CHECK(leader.has_resumed() == !is_single_node);
}

TEST_CASE("a leader does not adopt an instance from before a child was added") {
  test_store store;
  store.apply_changes({controller::store::set_token_limit(fencing_token{100})});
  auto root = supervisor_spec{"root"}.child(make_job_spec("db"));
  single_node_leader first{
    store, {{}, {}, {}, {{"root", util::encode(protocol::flatten(root))}}}};
  auto make_inventory = [](uint64_t token) {
    return protocol::inventory{
      {}, {{"db", fencing_token{token}, {}, child_state::running}}, {}, {}};
  };
  CHECK(single_node_leader{store, make_inventory(100)}.commands.empty());
  auto commands = single_node_leader{store, make_inventory(99)}.commands;
  REQUIRE(commands.size() == 2);
  CHECK(get<protocol::stop_command>(commands[0]).token == fencing_token{99});
  CHECK(get<protocol::start_command>(commands[1]).name == "db");
}
