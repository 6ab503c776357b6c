#include "fuzz/targets.hpp"

#include "config/reader.hpp"
#include "config/writer.hpp"
#include "controller/cluster_controller.hpp"
#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "coordination/raft/encoded_state.hpp"
#include "coordination/raft/raft_coordinator.hpp"
#include "net/frame_buffer.hpp"
#include "net/peer_messages.hpp"
#include "policy/constraint.hpp"
#include "util/clock.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"
#include "util/strings.hpp"
#include "util/utf8.hpp"

#include <format>

namespace swactor::fuzz {

namespace {

using namespace std::chrono_literals;
namespace raft = coordination::raft;

const coordination::member self{"a", {"127.0.0.1", 1}, util::incarnation{1}};
constexpr time_point start_time{1h};

void require(bool condition, const char* description) {
  if (!condition)
    throw std::logic_error{description};
}

/// Checks that a parsed value serializes to text that parses to the same value.
template <class Read, class Write>
void check_round_trip(std::string_view bytes, Read read, Write write) {
  auto written = write(read(bytes));
  try {
    require(write(read(written)) == written,
            "the serialized value parses to a different value");
  } catch (const util::error_exception& error) {
    throw std::logic_error{
      std::format("the serialized value does not parse: {}", error.what())};
  }
}

void run_constraint(std::string_view bytes) {
  policy::constraint::parse(bytes).is_satisfied_by(
    {{{"zone", "1.5"}}, {{"gpu", 2}}, {}, {}});
}

void run_duration(std::string_view bytes) {
  check_round_trip(bytes, util::parse_duration,
                   [](duration value) { return to_string(value); });
}

void run_address(std::string_view bytes) {
  check_round_trip(bytes, address::parse,
                   [](const address& value) { return to_string(value); });
}

/// Text from a peer, such as the reason for a rejection, must print as one
/// line.
void run_text(std::string_view bytes) {
  require(util::is_valid_utf8(bytes)
            == (util::escape_invalid_utf8(bytes) == bytes),
          "escape_invalid_utf8 and is_valid_utf8 disagree");
  auto line = printable(util::truncate_utf8(bytes));
  require(util::is_valid_utf8(line), "printable returned invalid UTF-8");
  require(
    std::ranges::none_of(
      line, [](unsigned char byte) { return byte < 0x20 || byte == 0x7F; }),
    "printable returned a control character");
}

void run_config(std::string_view bytes) {
  static const strategies builtin_strategies;
  check_round_trip(
    bytes,
    [](std::string_view text) {
      return config::read_text(text, "/f", {builtin_strategies});
    },
    config::to_toml);
}

/// Reads a coordination connection, whose bytes arrive in two parts.
void run_frames(std::string_view bytes) {
  net::frame_buffer buffer;
  std::string consumed;
  auto half = bytes.size() / 2;
  for (auto part : {bytes.substr(0, half), bytes.substr(half)}) {
    buffer.append(part);
    while (auto frame = buffer.take_frame(4096)) {
      consumed += net::encode_frame(frame->kind, frame->payload);
      require(bytes.starts_with(consumed), "a frame differs from its bytes");
      if (frame->kind == net::frame_kind::handshake)
        util::decode<net::hello>(
          util::decode<net::handshake>(frame->payload).body);
      else if (frame->kind == net::frame_kind::heartbeat)
        util::decode<net::heartbeat>(frame->payload);
    }
  }
}

std::string make_frames_seed() {
  auto hello = util::encode(net::hello{"c", self, 3s, "identity", 1});
  return net::encode_frame(net::frame_kind::handshake,
                           util::encode(net::handshake{2, {}, false, hello}))
         + net::encode_frame(
           net::frame_kind::heartbeat,
           util::encode(net::heartbeat{{}, true, {self.address}}));
}

/// The only voter of a cluster. Its messages are recorded and not delivered.
struct single_voter : raft::raft_io, coordination::observer {
  explicit single_voter(std::vector<std::string> records,
                        util::incarnation incarnation = self.incarnation)
    : machine({.self = {self.name, self.address, incarnation},
               .cluster_name = "c",
               .bootstrap_voters = {self.address},
               .timers = {},
               .wall_time_us = 1},
              std::move(records), *this, *this) {}

  void run_for_one_lease() {
    for (auto end = now + 4s; now < end; now += 100ms) {
      machine.tick(now);
      for (const auto& done : std::exchange(completions, {}))
        done(now);
      for (; unsynced_count > 0; --unsynced_count)
        machine.on_persisted(now);
    }
  }

  void persist(raft::disk_write change) override {
    ++unsynced_count;
    if (change.replaces_log)
      disk.clear();
    disk.append_range(change.encode_records());
  }

  void run_in_background(std::function<void()> work,
                         std::function<void(time_point)> done) override {
    work();
    if (done)
      completions.push_back(std::move(done));
  }

  void send(const std::string&, std::string bytes) override {
    sent_messages.push_back(std::move(bytes));
  }

  void on_lease_granted(coordination::lease_id, time_point) override {}
  void on_lease_refused(coordination::lease_id) override {}
  void on_leader_changed(const std::string&) override {}
  void on_failure(const util::error&) override {}
  void log(log_level, std::string_view) override {}
  void on_elected(coordination::leader_snapshot) override {}
  void on_deposed() override {}
  void on_lease_started(const coordination::lease&) override {}
  void on_lease_ended(coordination::lease_id) override {}
  void on_committed() override {}

  time_point now = start_time;
  int unsynced_count = 0;
  std::vector<std::function<void(time_point)>> completions;
  std::vector<std::string> disk;
  std::vector<std::string> sent_messages;
  raft::raft_coordinator machine;
};

const coordination::member peer{"b", {"127.0.0.1", 2}, util::incarnation{1}};

void run_records(std::string_view bytes) {
  // An incarnation is random, so no stored log can contain the new one.
  constexpr util::incarnation new_incarnation{0x9E3779B97F4A7C15};
  single_voter{util::decode<std::vector<std::string>>(bytes), new_incarnation}
    .run_for_one_lease();
}

void run_coordination(std::string_view bytes) {
  single_voter voter{{}};
  voter.machine.on_peer_connected(peer, voter.now);
  voter.run_for_one_lease();
  voter.machine.on_message("b", bytes, voter.now);
  voter.run_for_one_lease();
}

void run_identity(std::string_view bytes) {
  single_voter voter{{}};
  voter.machine.classify_peer(peer, bytes, true, voter.now);
  voter.run_for_one_lease();
  voter.machine.classify_peer(peer, bytes, true, voter.now);
}

/// An accepted state must be unchanged by a second merge.
void run_state(std::string_view bytes) {
  raft::is_valid_command(bytes);
  raft::read_replicated_state(bytes);
  auto merge = [](std::string_view state) {
    raft::log_prefix prefix{std::make_shared<raft::snapshot>(
      1, 1, raft::voter_list{}, std::string{state})};
    return raft::merged_state{prefix}.encode_state();
  };
  auto merged = merge(bytes);
  require(merge(merged) == merged, "a second merge changed the state");
}

std::string make_state_seed() {
  raft::log_prefix prefix;
  for (bool is_last : {true, false})
    prefix.entries.push_back(std::make_shared<raft::log_entry>(
      1, util::encode(raft::command{raft::store_write{
           {{"a", "1"}, {"b", "2"}, {"c", {}}}, true, is_last}})));
  return raft::merged_state{prefix}.encode_state();
}

using leader_message =
  std::variant<protocol::host_report, protocol::registry_to_leader_message>;

/// Passes messages from the host and the registry of its own node to a leader.
void run_leader(std::string_view bytes) {
  struct null_effects : controller::cluster_controller::effects {
    void send(const std::string&, controller::session_kind,
              std::string) override {}
    void write(controller::store::change_list) override {}
    void on_event(const event&) override {}
  } effects_sink;
  static const strategies builtin_strategies;
  controller::cluster_controller leader{
    effects_sink,
    {self, {}, {builtin_strategies}},
    {coordination::epoch{1}, {}, {{coordination::lease_id{1}, self, 3s}}},
    start_time};
  std::array<uint64_t, 2> sequence_numbers{};
  auto now = start_time;
  for (const auto& message : util::decode<std::vector<leader_message>>(bytes)) {
    auto chunk = std::visit(
      [](const auto& body) { return util::encode(std::vector{body}); },
      message);
    protocol::frame frame{{self.incarnation, coordination::epoch{1}, 1},
                          sequence_numbers.at(message.index())++,
                          0,
                          {chunk}};
    leader.on_frame("a", static_cast<controller::session_kind>(message.index()),
                    util::encode(frame), now);
    leader.advance(now += 1s);
  }
  leader.get_status(now);
}

std::string make_leader_seed() {
  auto job = child_of_type("w", "job").resource("gpu", 1).spread("zone");
  auto root = supervisor_spec{"root"}
                .strategy(rest_for_one)
                .child(job.named("x"))
                .child(supervisor_spec{"pool"}.pool(job));
  protocol::inventory inventory{
    {{{{"zone", "1"}}, {{"gpu", 2}}, {"job"}, {}}},
    {},
    {},
    {{"root", util::encode(protocol::flatten(root))}}};
  std::vector<leader_message> messages{
    protocol::host_report{inventory},
    protocol::registry_to_leader_message{protocol::names_update{true}},
    protocol::host_report{protocol::progress_report{fencing_token{1}}}};
  for (const auto& request : std::vector<protocol::leader_command>{
         protocol::add_request{"pool", protocol::flatten(job)},
         protocol::claim_request{"n"},
         protocol::apply_request{
           protocol::flatten(root.child(job.named("r").replicas(2)))},
         protocol::explain_request{"x"}, protocol::drain_request{"a"}})
    messages.emplace_back(
      protocol::registry_to_leader_message{protocol::request{1, request}});
  messages.emplace_back(protocol::host_report{
    protocol::exit_report{"x", fencing_token{1}, {}, exit_kind::lost, {}}});
  return util::encode(messages);
}

std::vector<target> make_targets() {
  single_voter voter{{}};
  voter.machine.on_peer_connected(peer, voter.now);
  voter.run_for_one_lease();
  return {
    {"constraint", run_constraint, {"gpu >= 1.5", "zone not in (a, 'b c')"}},
    {"duration", run_duration, {"1.5s", "1500 ms", "infinite"}},
    {"address", run_address, {"a.example:1", "127.0.0.1:4201", "[::1]:80"}},
    {"text", run_text, {"ü\n\x1B[31m", "\xC2\x9B \xF0\x9F\x99"}},
    {"config", run_config, {R"([node]
name = "a"
labels = { zone = "1" }
[cluster]
name = "c"
voters = ["127.0.0.1:4201"]
[[supervisor]]
name = "app"
backoff.max = "1s"
[[supervisor.child]]
name = "w"
type = "t"
args = { a.b = [1, 2.5e3], on = true }
requires = "gpu"
replicas = 2
)"}},
    {"records", run_records, {util::encode(voter.disk)}},
    {"coordination", run_coordination, {voter.sent_messages.back()}},
    {"identity", run_identity, {voter.machine.get_cluster_identity()}},
    {"state", run_state, {make_state_seed()}},
    {"frames", run_frames, {make_frames_seed()}},
    {"leader", run_leader, {make_leader_seed()}},
  };
}

} // namespace

const std::vector<target>& get_targets() {
  static const auto all_targets = make_targets();
  return all_targets;
}

} // namespace swactor::fuzz
