#include "test_cluster.hpp"
#include "caf_compat/core.hpp"
#include "util/error.hpp"

#include <format>
#include <thread>

namespace swactor::bench {

namespace {

using namespace std::chrono_literals;

using node_slot = std::shared_ptr<std::optional<node>>;

constexpr const char* own_executable = "/proc/self/exe";

node_config make_config(const std::vector<std::string>& layout,
                        const std::string& name) {
  auto make_address = [&layout](ptrdiff_t index) {
    return address{layout[0], static_cast<uint16_t>(4301 + index)};
  };
  auto names = layout.begin() + 3;
  node_config config;
  config.name = name;
  config.listen = make_address(std::find(names, layout.end(), name) - names);
  config.data_dir = std::filesystem::path{layout[1]} / name;
  config.labels["name"] = name;
  if (layout[2] != "0")
    config.cluster.emplace().name = "bench";
  for (int i = 0; i < std::stoi(layout[2]); ++i)
    config.cluster->voters.push_back(make_address(i));
  return config;
}

node& start_node(caf::actor_system& system, node_config config,
                 const node_slot& slot) {
  // A worker is added only after this node has joined, when `slot` is set.
  per_start client_argument{[slot = slot.get()](const child_context&) {
    return caf::actor_cast<handle>(require_value((*slot)->lookup("client")));
  }};
  factories types;
  types.add("worker", worker, client_argument)
    .add("quiet", worker, caf_compat::handle{});
  auto& started =
    slot->emplace(require_value(node::start(system, std::move(config), types)));
  require_success(started.wait_until_joined(1min));
  return started;
}

} // namespace

test_cluster::test_cluster(caf::actor_system& system,
                           std::vector<std::string> names, size_t voter_count)
  : system_(system), main_(std::make_shared<std::optional<node>>()) {
  // A loopback address for each PID isolates concurrent runs.
  auto pid = getpid();
  auto directory =
    (std::filesystem::temp_directory_path() / "swactor-bench-XXXXXX").string();
  expect(mkdtemp(directory.data()) != nullptr,
         "to create a temporary directory");
  layout_ = {
    std::format("127.{}.{}.{}", 128 + (pid >> 16), (pid >> 8) & 255, pid & 255),
    directory, std::to_string(voter_count)};
  layout_.append_range(names);
}

test_cluster::~test_cluster() {
  main_->reset();
  processes_.clear();
  std::filesystem::remove_all(layout_[1]);
}

address test_cluster::get_address(const std::string& name) const {
  return make_config(layout_, name).listen;
}

void test_cluster::launch_node(const std::string& name, bool is_baseline) {
  std::vector<std::string> arguments{"--serve", name};
  arguments.append_range(layout_);
  if (is_baseline)
    arguments.emplace_back("--baseline");
  spawn_process(name, own_executable, std::move(arguments), {});
}

void test_cluster::start_program(const std::string& name,
                                 std::vector<std::string> arguments) {
  auto program = std::filesystem::read_symlink(own_executable)
                   .replace_filename(arguments[0]);
  spawn_process(name, program, {arguments.begin() + 1, arguments.end()},
                get_path(name));
}

bool test_cluster::wait_for_success(const std::string& name) {
  return processes_.extract(name).mapped().join() == 0;
}

void test_cluster::spawn_process(const std::string& name,
                                 const std::filesystem::path& program,
                                 std::vector<std::string> arguments,
                                 const std::filesystem::path& log) try {
  processes_.try_emplace(name, program, std::move(arguments), log, log);
} catch (const std::system_error& cause) {
  throw util::error_exception{errc::child_failed, "{}", cause.what()};
}

node& test_cluster::start_main_node(std::vector<supervisor_spec> trees) {
  auto config = make_config(layout_, "main");
  config.cluster_trees = std::move(trees);
  return start_node(system_, std::move(config), main_);
}

caf_compat::handle test_cluster::wait_for_node(const std::string& name) {
  wait_until("the node to be up", [&] {
    auto nodes = require_value((*main_)->cluster_status()).nodes;
    auto found = std::ranges::find(nodes, name, &node_status::name);
    return found != nodes.end() && found->state == node_state::up
           && (*main_)->lookup(name);
  });
  return caf::actor_cast<handle>(require_value((*main_)->lookup(name)));
}

void test_cluster::send_signal(const std::string& name, int signal_number) {
  processes_.at(name).send_signal(signal_number);
}

void test_cluster::serve(caf::actor_system& system,
                         const std::vector<std::string>& arguments,
                         bool is_baseline) {
  std::vector<std::string> layout{arguments.begin() + 1, arguments.end()};
  if (is_baseline)
    return serve_bare_replica(system, make_config(layout, "main").listen);
  auto slot = std::make_shared<std::optional<node>>();
  auto& local_node =
    start_node(system, make_config(layout, arguments[0]), slot);
  auto checker = [&local_node](caf::unit_t) -> caf::behavior {
    return {
      [&local_node](uint64_t size) {
        wait_until("all names to resolve",
                   [&] { return are_all_resolved(local_node, size); });
        return true;
      },
      [&local_node](const std::string& name) {
        return static_cast<bool>(
          require_value(local_node.lookup_consistent(name)));
      },
      [&local_node](caf::close_atom) { local_node.request_stop(); },
    };
  };
  require_value(local_node.register_name(local_node.name(),
                                         system.spawn(checker, caf::unit)));
  require_success(local_node.wait());
}

bool are_all_resolved(const control& names, size_t size) {
  for (size_t i = size; i-- > 0;)
    if (!names.lookup(std::to_string(i)))
      return false;
  return true;
}

void wait_until(std::string_view description,
                const std::function<bool()>& condition) {
  for (stopwatch watch; !condition(); std::this_thread::sleep_for(100us))
    expect(watch.get_elapsed_ms() < 120'000, description);
}

} // namespace swactor::bench
