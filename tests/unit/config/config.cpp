#include "config/reader.hpp"
#include "config/writer.hpp"
#include "util/error.hpp"

#include "support/property.hpp"
#include "util/strings.hpp"

#include <format>

using namespace swactor;
using namespace std::literals;
using Catch::Contains;
using Catch::StartsWith;
using test::check_property;
using test::generate_number;

namespace {

const std::filesystem::path sample_directory = SWACTOR_SOURCE_DIR "/configs";

/// Lines 1 and 2, 1 to 4, and 1 to 7 of a config file.
const auto node_toml = "[node]\nname = 'a'\n"s;
const auto app_toml = node_toml + "[[supervisor]]\nname = 'app'\n";
const auto worker_toml =
  app_toml + "[[supervisor.child]]\nname = 'w'\ntype = 'echo'\n";

std::string make_supervisor_table(std::string_view name) {
  return std::format("[[supervisor]]\nname = '{}'\n", name);
}

std::string make_child_table(std::string_view name,
                             std::string_view type = "echo") {
  return std::format("[[supervisor.child]]\nname = '{}'\ntype = '{}'\n", name,
                     type);
}

node_config load_text(std::string_view text) {
  return config::read_text(text, "/etc/a.toml", {strategies{}});
}

node_config load_file(const std::filesystem::path& file) {
  return config::read_file(file, {strategies{}});
}

std::string get_effective_toml(std::string_view text) {
  return config::to_toml(load_text(text));
}

child_options load_first_child(std::string_view text) {
  return load_text(text).cluster_trees.at(0).children().at(0).options();
}

/// Returns the errors of a file, each without the file's name.
std::string get_errors(std::string_view text) {
  try {
    load_text(text);
    return "none";
  } catch (const util::error_exception& exception) {
    auto cause = exception.get_error();
    CHECK(cause.code == errc::invalid_config);
    constexpr auto name = "/etc/a.toml:"sv;
    for (size_t offset = 0;
         (offset = cause.message.find(name, offset)) != std::string::npos;)
      cause.message.erase(offset, name.size());
    return cause.message;
  }
}

/// Checks that `text` has exactly one error, which starts with `prefix`.
void check_error(std::string_view text, const std::string& prefix) {
  CHECK_THAT(get_errors(text), StartsWith(prefix) && !Contains("\n"));
}

std::string make_nested_toml(size_t supervisor_count) {
  auto text = node_toml + make_supervisor_table("s1");
  for (size_t i = 2; i <= supervisor_count; ++i)
    text += make_child_table(std::format("s{}", i), "supervisor")
            + make_supervisor_table(std::format("s{}", i));
  return text;
}

/// Every key, with a non-default value, as `to_toml` writes it.
constexpr std::string_view full_toml = R"([node]
name = "a"
listen = "10.0.0.1:4300"
advertise = "a.example:4400"
http = "127.0.0.1:8081"
data_dir = "/var/lib/a"
labels = { "k8s.io/zone" = "zürich \"1\"\n" }
resources = { gpu = 2 }
drain_deadline = "21s"

[cluster]
name = "demo"
voters = ["[::1]:4300"]
lease = "1500ms"
insecure = true
max_starts = 22
fencing = "cooperative"

[tls]
ca = "/etc/ca.pem"
certificate = "/etc/a.pem"
key = "/etc/a.key"

[[supervisor]]
name = "app"
scope = "cluster"
strategy = "circuit_breaker"
strategy_args = { failures = "2" }
intensity = { restarts = 1, within = "2s" }
backoff = { base = "3ms", max = "4s", limit = "infinite", reset_after = "5s", jitter_percent = 6 }
auto_shutdown = "any_significant"

[supervisor.pool]
type = "echo"
args = { "db.hosts" = ["x", "y"], none = [] }
restart = "transient"
significant = true
max_restarts = 7
shutdown = "8s"
stuck_after = "9s"
ready_within = "10s"
health = { interval = "11s", timeout = "12s", failures = 13, probe = "ping" }
intensity = { restarts = 14, within = "15s" }
backoff = { base = "16ms", max = "17s", limit = 18, reset_after = "19s", jitter_percent = 20 }
failover = "eager"
requires = ["gpu", "zone != us-1"]
prefers = ["gpu == a100"]
resources = { gpu = 23 }
spread = "zone"
max_per_node = 24
)";

} // namespace

TEST_CASE("a config with only a name has safe defaults") {
  auto config = load_text(node_toml);
  CHECK(to_string(config.listen) == "127.0.0.1:4201");
  CHECK(config.data_dir == "/etc/data/a");
  CHECK_FALSE(config.cluster);
  CHECK(load_text(node_toml + "data_dir = './x/'").data_dir == "/etc/x");
  CHECK(load_text(node_toml + "data_dir = '../x'").data_dir == "/etc/../x");
  CHECK_THAT(get_effective_toml(worker_toml), Contains("shutdown = \"5s\""));
  CHECK_THAT(get_effective_toml(make_nested_toml(2)),
             Contains("shutdown = \"infinite\""));
}

TEST_CASE("every config key is read and written back") {
  CHECK(get_effective_toml(full_toml) == full_toml);
  auto config = load_text(full_toml);
  CHECK(config.labels.at("k8s.io/zone") == "zürich \"1\"\n");
  CHECK(config.cluster->lease == 1500ms);
  const auto& model = config.cluster_trees.at(0).pool_model()->options();
  CHECK(model.shutdown == 8s);
  CHECK(model.health->timeout == 12s);
  CHECK(model.health->probe == "ping");
  CHECK(model.backoff->reset_after == 19s);
}

TEST_CASE("all sample configs load and round-trip") {
  size_t count = 0;
  for (const auto& file :
       std::filesystem::recursive_directory_iterator{sample_directory}) {
    if (file.path().extension() != ".toml")
      continue;
    CAPTURE(file.path());
    auto text = config::to_toml(load_file(file));
    CHECK(get_effective_toml(text) == text);
    ++count;
  }
  CHECK(count >= 4);
  auto single = load_file(sample_directory / "single.toml");
  REQUIRE(single.cluster_trees.size() == 1);
  CHECK(single.cluster_trees[0].children().at(1).supervisor()->pool_model());
}

TEST_CASE("alternative spellings of a config equal the canonical form") {
  auto canonical = get_effective_toml(
    app_toml + "strategy = 'one_for_all'\n" + "backoff = { base = '1500ms' }\n"
    + make_child_table("w") + "requires = ['gpu']\nargs = { rate = '0.50' }");
  for (const auto* strategy : {"One-For-All", "AllForOne"})
    CHECK(canonical
          == get_effective_toml(std::format(
            "\xEF\xBB\xBF[node]\r\nname = 'a'\r\n[supervisor]\r\nname = "
            "'app'\r\nstrategy = '{}'\r\n[supervisor.backoff]\r\nbase = '1.5 "
            "s'\r\n{}restart = 'Permanent'\r\nrequires = 'gpu'\r\nargs.rate = "
            "0.50\r\n",
            strategy, make_child_table("w"))));
}

TEST_CASE("arguments in a config keep their digits") {
  auto args = load_first_child(worker_toml + R"(
    args = { "é" = "ü", v = 1.10, pi = 3.14159265358979323846, n = [0x10, +1_0e3], db.on = true, day = 2020-01-02 })")
                .args;
  CHECK(args
        == arguments{{"é", {"ü"}},
                     {"v", {"1.10"}},
                     {"pi", {"3.14159265358979323846"}},
                     {"n", {"16", "10e3"}},
                     {"db.on", {"true"}},
                     {"day", {"2020-01-02"}}});
  check_error(worker_toml + "args.x = [[1]]",
              "8: supervisor.child.args: argument");
  check_error(worker_toml + "args.x = {}",
              "8: supervisor.child.args: argument");
  CHECK_THAT(get_errors(worker_toml + "args = { a.b = 1, 'a.b' = 2 }"),
             Contains("given twice"));
}

TEST_CASE("labels become text unless that is ambiguous") {
  auto labels =
    load_text(node_toml + "labels = { rack = 7, ssd = true }").labels;
  CHECK(labels.at("rack") == "7");
  CHECK(labels.at("ssd") == "true");
  CHECK_THAT(get_errors(node_toml + "labels.cuda = 12.10"),
             StartsWith("3: node.labels.cuda:") && Contains("\"12.10\""));
}

TEST_CASE("a child's backoff takes missing keys from its supervisor") {
  auto child_toml = make_child_table("w") + "backoff.base = '1s'";
  auto policy =
    *load_first_child(app_toml + "backoff.max = '1h'\n" + child_toml).backoff;
  CHECK(policy.base == 1s);
  CHECK(policy.max == 1h);
  check_error(app_toml + "backoff.jitter_percent = 101\n" + child_toml,
              "5: supervisor.backoff.jitter_percent:");
}

TEST_CASE("all errors of a config are reported in file order") {
  CHECK(
    get_errors(app_toml + "stratgy = 'x'\n" + make_child_table("w")
               + "stuck_after = '0s'\n"
               + "restart = 'transeint'\n[cluster]\nname = 'c'\nvoters = []")
    == "5: supervisor.stratgy: unknown key; did you mean 'strategy'?\n"
       "9: supervisor.child.stuck_after: must be more than zero, got 0s\n"
       "10: supervisor.child.restart: unknown value 'transeint'; did you "
       "mean 'transient'?\n"
       "13: cluster.voters: must have 1, 3 or 5 addresses, got 0");
}

TEST_CASE("one invalid value in a config causes one error") {
  check_error("", "1: node: a [node] table with a name is required");
  check_error("\n[node]", "2: node.name: this key is required");
  check_error("[node]\nname = 1",
              "2: node.name: must be a string in quotes, got 1");
  check_error(node_toml + "listen = '10.0.0.1:1'",
              "3: node.listen: 10.0.0.1:1 is");
  check_error(node_toml + "data_dir = '~/a'", "3: node.data_dir:");
  check_error(node_toml + "[node.resources]\n'a.b' = -1",
              "4: node.resources.a.b:");
  check_error(node_toml + "[cluster]\nname = 'c'\nvoters = [\n'x']",
              "6: cluster.voters: 'x' is not an address");
  check_error(app_toml + "strategy = 'x'", "5: supervisor.strategy: unknown");
  check_error(app_toml + "backoff.limit = 'x'", "5: supervisor.backoff.limit:");
  check_error(app_toml + "pool.type = 'supervisor'", "5: supervisor.pool:");
  check_error(app_toml + "[supervisor.pool]\ntype = 'x'\nrequires = '='",
              "7: supervisor.pool.requires:");
  check_error(app_toml + "[[supervisor.child]]\nname = 'w'",
              "5: supervisor.child.type: this key is required");
  check_error(worker_toml + "max_restarts = -1",
              "8: supervisor.child.max_restarts");
  check_error(worker_toml + "max_restarts = 4294967296",
              "8: supervisor.child.max_");
}

TEST_CASE("a config error names the key and the allowed and given values") {
  auto cluster = node_toml + "[cluster]\nname = 'c'\nvoters = ['h:1']\n";
  CHECK(get_errors(cluster + "lease = '100ms'")
        == "6: cluster.lease: must be between 300ms and 10min, got 100ms");
  CHECK(get_errors(cluster + "max_starts = -1")
        == "6: cluster.max_starts: must be between 0 and 4294967295, got -1");
  CHECK(get_errors(cluster + "insecure = 'yes'")
        == "6: cluster.insecure: must be true or false, got the string 'yes'");
}

TEST_CASE("a config error omits a value that may be a secret") {
  CHECK(get_errors("etcd = 'https://u:sesame@h:1'\n" + node_toml)
        == "1: etcd: must be a table, got a string");
  CHECK_THAT(
    get_errors(node_toml
               + "[cluster]\nname = 'c'\netcd = ['https://h:1']\n[etcd]\nuser "
                 "= 'u'\npassword_env = 4711"),
    Contains("etcd.password_env: must be a string") && !Contains("4711"));
}

TEST_CASE("a config error identifies the correct one of two tables with the "
          "same name") {
  check_error(worker_toml + make_child_table("w"),
              "9: supervisor.child.name: the name 'w' is");
  auto nested = app_toml + make_child_table("in", "supervisor");
  check_error(nested + "intensity.within = '0s'\n" + make_supervisor_table("in")
                + "intensity.within = '1s'",
              "8: supervisor.child.intensity.within:");
  check_error(nested + "intensity.within = '1s'\n" + make_supervisor_table("in")
                + "intensity.within = '0s'",
              "11: supervisor.intensity.within:");
}

TEST_CASE("a child type that the program rejects is reported on its line") {
  auto reject_type = [](const child_spec&) {
    throw util::error_exception{errc::invalid_spec, "no such type"};
  };
  CHECK_THROWS_WITH(
    config::read_text(worker_toml, "f", {strategies{}, reject_type}),
    "f:7: supervisor.child.type: no such type");
}

TEST_CASE("nested supervisors in a config must form trees") {
  auto nested_child = make_child_table("in", "supervisor");
  check_error(app_toml + nested_child,
              "6: supervisor.child.name: no [[supervisor]] is");
  check_error(app_toml + make_supervisor_table("app"),
              "6: supervisor.name: 'app' is already");
  check_error(app_toml + nested_child + make_supervisor_table("b")
                + nested_child + make_supervisor_table("in"),
              "11: supervisor.child.name: 'in' is already nested on line 5");
  check_error(app_toml + nested_child + make_supervisor_table("in")
                + make_child_table("app", "supervisor"),
              "11: supervisor.child.name: supervisors form a cycle: 'app' in "
              "'in' in 'app'");
  check_error(app_toml + nested_child + make_supervisor_table("in")
                + "scope = 'node'",
              "10: supervisor.scope: must be 'cluster', the scope of the root "
              "supervisor 'app', got 'node'");
}

TEST_CASE("trees share a name only across scopes") {
  check_error(worker_toml + make_supervisor_table("b") + make_child_table("w"),
              "11: supervisor.child.name: 'w' is also used in the tree 'app'");
  CHECK(get_errors(worker_toml + make_supervisor_table("b") + "scope = 'node'\n"
                   + make_child_table("w"))
        == "none");
}

TEST_CASE("a tree with scope 'node' cannot have placement keys") {
  CHECK_THAT(get_errors(node_toml + make_supervisor_table("b")
                        + "scope = 'node'\n" + make_child_table("w")
                        + "requires = 'gpu'"),
             Contains("supervisor.child.requires: only a tree on a cluster"));
}

TEST_CASE("a config value without its unit or quotes gets a remedy") {
  for (const auto* unquoted : {"5", "'5'", "1.5"})
    CHECK_THAT(get_errors(worker_toml + "shutdown = " + unquoted),
               Contains("s\"") && Contains("unit"));
  for (std::string unquoted : {"5s", "1.5s", "250 ms", "127.0.0.1:4201", "echo",
                               "transient", "localhost:1", "notify"}) {
    for (const auto& line :
         {"x = " + unquoted, "y = { x = " + unquoted + " } # why\r\n"})
      CHECK_THAT(get_errors(node_toml + line),
                 StartsWith("3: x: ")
                   && Contains(std::format("\"{}\"", unquoted)));
  }
  CHECK_THAT(get_errors(node_toml + "voters = [\n  127.0.0.1:4201,\n]"),
             StartsWith("4: voters: ") && Contains("\"127.0.0.1:4201\""));
  check_error(node_toml + "x = True",
              "3: x: a boolean must be lower case (true), got 'True'");
  check_error(node_toml + "x = “a”", "3: x: quotes must be straight");
  check_error(node_toml + "name = 5", "3: syntax:");
}

TEST_CASE("input that is not a config file is rejected with the cause") {
  check_error("\xFF\xFE[\0n\0"s, "1: encoding: the file is UTF-16");
  check_error("[\0n\0"s, "1: encoding: the file is UTF-16");
  CHECK_THAT(get_errors(node_toml + "# caf\xE9 au lait\n"),
             Contains("as UTF-8"));
  CHECK_THROWS_WITH(load_file(sample_directory), Contains("got a directory"));
  CHECK_THROWS_WITH(load_file(sample_directory / "none"),
                    Contains("No such file"));
  CHECK_THROWS_WITH(load_file("/dev/zero"), Contains("at most 64 MiB"));
}

TEST_CASE("a config is read up to its limits and rejected beyond them") {
  CHECK(get_errors(make_nested_toml(supervision::max_depth)) == "none");
  CHECK_THAT(get_errors(make_nested_toml(supervision::max_depth + 5)),
             Contains("nest at most") && !Contains("\n"));
  auto key = util::join(std::vector(100'000, "a"s), ".");
  check_error(node_toml + key + " = 1",
              "3: syntax: a dotted key must have at most 32");
  CHECK(
    get_errors(std::format("{}# {}\nlabels.x = '''{}'''", node_toml, key, key))
    == "none");
  check_error(node_toml + "x = " + std::string(100'000, '['), "3: syntax:");
  CHECK_THAT(
    get_errors(util::join(std::vector(100'001, "a.b = 1"s), "\n")),
    StartsWith("100001: syntax: the keys of a file must have at most"));
  auto wide = app_toml;
  for (int i = 0; i < 10'000; ++i)
    wide += make_child_table(std::format("w{}", i));
  CHECK(load_text(wide).cluster_trees.at(0).children().size() == 10'000);
}

TEST_CASE("a config is rejected when its totals exceed a limit") {
  auto repeat = [](std::string_view text, size_t count) {
    return util::join(std::vector(count, text), "");
  };
  CHECK_THAT(get_errors(node_toml + "x = ["
                        + repeat("1,", config::max_value_count) + ']'),
             Contains("at most 2000000 keys and list items"));
  CHECK_THAT(get_errors(node_toml + repeat("[[x]]\n", config::max_table_count)),
             Contains("at most 200000 tables"));
  CHECK_THAT(get_errors(app_toml + "child = [" + repeat("{},", 5000) + ']'),
             Contains("reading stopped after 1000 errors"));
  auto large = worker_toml + "replicas = 2000\nargs.text = '"
               + std::string(100'000, 'x') + "'\n";
  CHECK_THAT(get_errors(large), Contains("the limit is 128 MiB"));
  auto forty_trees = node_toml;
  for (int i = 0; i < 40; ++i)
    forty_trees += make_supervisor_table("tree" + std::to_string(i))
                   + make_child_table("job" + std::to_string(i))
                   + "replicas = 1_000_000\n";
  CHECK_THAT(get_errors(forty_trees),
             Contains("40000040 children, and the limit is 1048576")
               && !Contains("\n"));
}

TEST_CASE("a corrupted config is rejected or round-trips") {
  check_property(
    [] {
      constexpr auto symbols = "[]{}=,.'\"#\\\n 0-_a\xC3"sv;
      std::string text{full_toml};
      for (auto edit_count = generate_number(1, 3); edit_count > 0;
           --edit_count)
        text.replace(generate_number<size_t>(0, text.size()),
                     generate_number<size_t>(0, 2), 1,
                     symbols[generate_number<size_t>(0, symbols.size() - 1)]);
      std::string written;
      try {
        written = get_effective_toml(text);
      } catch (const util::error_exception& cause) {
        RC_ASSERT(cause.get_error().message.starts_with("/etc/a.toml:"));
        return;
      }
      RC_ASSERT(get_effective_toml(written) == written);
    },
    2000);
}

TEST_CASE("overrides replace a file's settings and are checked like them") {
  auto load_with_overrides = [](std::string_view text,
                                const config_overrides& overrides) {
    return config::read_text(text, "/etc/f", {strategies{}}, overrides);
  };
  auto overridden =
    load_with_overrides("[node]\nlabels = { zone = '1', disk = 'ssd' }",
                        {.name = "n7", .labels = {{"zone", "2"}}});
  CHECK(overridden.data_dir == "/etc/data/n7");
  CHECK(overridden.labels == label_map{{"disk", "ssd"}, {"zone", "2"}});
  CHECK(load_with_overrides(node_toml, {.name = "b"}).name == "b");
  CHECK(load_with_overrides("", {.name = "b"}).name == "b");
  CHECK_THROWS_WITH(
    load_with_overrides(node_toml, {.listen = address{"10.0.0.1", 1}}),
    Contains("not a loopback address"));
}

TEST_CASE("replicas have names of their own and a limit") {
  CHECK(load_first_child(worker_toml + "replicas = 3").replicas == 3U);
  check_error(worker_toml + "replicas = 1_000_001",
              "8: supervisor.child.replicas: a tree has at most 1000000");

  CHECK_THAT(
    get_errors(worker_toml + "replicas = 2\n" + make_child_table("w-1")),
    Contains("used twice"));
  check_error(worker_toml + "resources = { gpu = -1 }",
              "8: supervisor.child.resources.gpu: an amount cannot");
  CHECK_THAT(
    get_errors(worker_toml + "replicas = 2\n" + make_supervisor_table("w-1")),
    Contains("also used in the tree"));
  check_error(worker_toml + "max_per_node = 0",
              "8: supervisor.child.max_per_node: must");
  check_error(worker_toml + "prefers = 'a in b'",
              "8: supervisor.child.prefers: 'a in b' is not");
}
