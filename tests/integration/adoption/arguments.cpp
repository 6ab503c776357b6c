#include "support/actors.hpp"

#include <format>

namespace swactor::test {

namespace {

using std::filesystem::path;

template <class T>
T read_as(const lines& values, path base_directory = {}) {
  arguments args{{"key", values}};
  return argument_reader{args, std::move(base_directory)}.get<T>("key");
}

caf::behavior make_greeter(caf::event_based_actor*, const path& file,
                           uint16_t port, const child_context& context) {
  return {[=](int) {
    return std::format("{} {} {}", context.name(), file.string(), port);
  }};
}

factories make_greeter_factories() {
  return factories{}
    .paths_start_at("/etc/app")
    .add("greeter", make_greeter, from_args<path>("file"),
         from_args<uint16_t>("port", 80), this_child);
}

supervisor_spec make_single_child_spec(std::string type, arguments args) {
  return supervisor_spec{"app"}.child(
    child_of_type("a", std::move(type)).args(std::move(args)));
}

} // namespace

TEST_CASE("a number must fit the type that it is read as") {
  CHECK(read_as<uint8_t>({"255"}) == 255);
  CHECK(read_as<uint64_t>({"18446744073709551615"}) == UINT64_MAX);
  CHECK(read_as<float>({"0.5"}) == 0.5F);
  CHECK(read_as<std::vector<int>>({"1", "-2"}) == std::vector{1, -2});
  CHECK_THROWS_WITH(
    read_as<uint8_t>({"256"}),
    "argument 'key': '256' is not a whole number from 0 to 255");
  CHECK_THROWS_WITH(read_as<int8_t>({"-129"}), contains("from -128 to 127"));
  CHECK_THROWS_WITH(read_as<size_t>({"-1"}), contains("from 0 to"));
  CHECK_THROWS_WITH(read_as<std::vector<int>>({"1", "x"}),
                    contains("'x' is not"));
}

TEST_CASE("a duration is never rounded to fit its type") {
  using std::chrono::seconds;
  CHECK(read_as<seconds>({"2min"}) == 120s);
  CHECK(read_as<seconds>({"infinite"}) == seconds::max());
  CHECK(read_as<std::chrono::duration<double>>({"1500ms"}) == 1.5s);
  CHECK_THROWS_WITH(read_as<seconds>({"1500ms"}), contains("in steps of 1s"));
  CHECK_THROWS_WITH(read_as<seconds>({"5"}), contains("argument 'key'"));
}

TEST_CASE("a relative path starts at the base directory") {
  CHECK(read_as<path>({"a/b"}) == "a/b");
  CHECK(read_as<path>({"a/b"}, "/etc") == "/etc/a/b");
  CHECK(read_as<path>({"/a/b"}, "/etc") == "/a/b");
  CHECK_THROWS_WITH(read_as<path>({""}), contains("is not a path"));
  CHECK_THROWS_WITH(read_as<path>({"~/a"}), contains("not expanded"));
}

TEST_CASE_METHOD(local_system, "an actor gets the values that its type names") {
  auto request_greeting = [this](arguments args) {
    auto tree = require_value(
      supervise(system, make_single_child_spec("greeter", std::move(args)),
                {.factories = make_greeter_factories()}));
    return require_value(
      request_blocking<std::string>(require_value(tree.ref("a")), 0));
  };
  CHECK(request_greeting({{"file", {"x"}}}) == "a /etc/app/x 80");
  CHECK(request_greeting({{"file", {"/x"}}, {"port", {"8080"}}})
        == "a /x 8080");
}

TEST_CASE_METHOD(local_system,
                 "invalid args are rejected before anything starts") {
  auto get_error_text = [this](arguments args) {
    auto tree =
      supervise(system, make_single_child_spec("greeter", std::move(args)),
                {.factories = make_greeter_factories()});
    REQUIRE(get_errc(tree) == errc::invalid_spec);
    return describe(tree.error());
  };
  CHECK_THAT(get_error_text({}), contains("'file' is missing"));
  CHECK_THAT(get_error_text({{"file", {"x"}}, {"port", {"70000"}}}),
             contains("to 65535"));
  CHECK_THAT(get_error_text({{"file", {"x"}}, {"prot", {"1"}}}),
             contains("did you mean 'port'"));
}

TEST_CASE_METHOD(local_system, "a task's type takes args too") {
  trace calls;
  auto count = [calls](const std::stop_token&, int to) {
    calls.add(std::to_string(to));
  };
  auto spec = supervisor_spec{"app"}.child(
    child_of_type("a", "count").args({{"to", {"3"}}}).restart(temporary));
  auto types = factories{}.add_task("count", count, from_args<int>("to"));
  CHECK_FALSE(
    require_value(supervise(system, spec, {.factories = types})).run());
  CHECK(calls.take_lines() == lines{"3"});
}

} // namespace swactor::test
