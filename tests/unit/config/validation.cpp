#include "supervision/spec_validator.hpp"

#include "config/node_config_validator.hpp"
#include "swactor/node_config.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <catch2/catch.hpp>

#include <format>

using namespace swactor;
using namespace std::literals;
using Catch::Contains;

namespace {

child_spec make_echo_child(std::string name = "w") {
  return child_of_type(std::move(name), "echo");
}

supervisor_spec make_app() {
  return supervisor_spec{"app"};
}

/// Lists the errors of a tree as `name/key`.
std::string get_error_keys(const supervisor_spec& spec) {
  std::vector<std::string> keys;
  for (const auto& error : supervision::find_spec_errors(spec, {strategies{}}))
    keys.push_back(std::format("{}/{}", error.name, error.key));
  return util::join(keys);
}

std::string get_error_keys(const node_config& config) {
  std::vector<std::string> keys;
  for (const auto& error : config::find_config_errors(config))
    keys.push_back(error.key);
  return util::join(keys);
}

} // namespace

TEST_CASE("names are unique in a whole tree") {
  CHECK(get_error_keys(
          make_app().child(make_echo_child("a")).child(make_echo_child("b")))
          .empty());
  CHECK(
    get_error_keys(make_app().child(make_echo_child()).child(make_echo_child()))
    == "w/name");
  CHECK(get_error_keys(make_app().child(make_echo_child("app"))) == "app/name");
  CHECK(get_error_keys(make_app()
                         .child(supervisor_spec{"in"}.child(make_echo_child()))
                         .child(make_echo_child()))
        == "w/name");
}

TEST_CASE("a name that cannot be displayed or looked up is rejected") {
  for (const auto& name : {""s, "a@b"s, "a\n"s, " a"s, std::string(256, 'a')})
    CHECK(get_error_keys(make_app().child(make_echo_child(name)))
          == name + "/name");
  CHECK(supervision::get_name_error(std::string(255, 'a')).empty());
  CHECK(supervision::get_name_error("größe 1").empty());
  CHECK(supervision::get_name_error("\u00A9\u011B").empty());
  CHECK(supervision::get_name_error("a\xFF").contains("UTF-8"));
  CHECK(supervision::get_name_error("a\xC2\x9B").contains("control"));
}

TEST_CASE("a negative duration in a spec is rejected") {
  CHECK(get_error_keys(make_app().intensity(1, -1s)) == "app/intensity.within");
  CHECK(get_error_keys(
          make_app().backoff({.base = -1s, .max = -1s, .reset_after = -1s}))
        == "app/backoff.base, app/backoff.max, app/backoff.reset_after");
  CHECK(get_error_keys(make_app().child(make_echo_child().shutdown(-1ns)))
        == "w/shutdown");
  CHECK(
    get_error_keys(make_app().child(make_echo_child().shutdown(0s))).empty());
  CHECK(get_error_keys(make_app().child(
          make_echo_child().ready_within(0s).health({0s, 0s, 0})))
        == "w/ready_within, w/health.interval, w/health.timeout, "
           "w/health.failures");
}

TEST_CASE("an eager child is rejected under a group strategy") {
  auto eager = make_echo_child().failover(failover::eager);
  CHECK(get_error_keys(make_app().child(eager)).empty());
  for (auto group : {one_for_all, rest_for_one})
    CHECK(get_error_keys(make_app().strategy(group).child(eager))
          == "w/failover");
}

TEST_CASE("a significant child must be able to shut down its supervisor") {
  auto auto_shutdown_app =
    make_app().auto_shutdown(auto_shutdown::any_significant);
  auto job = make_echo_child().significant().restart(transient);
  CHECK(get_error_keys(supervisor_spec{auto_shutdown_app}.child(job)).empty());
  CHECK(get_error_keys(make_app().child(job)) == "w/significant");
  CHECK(get_error_keys(auto_shutdown_app.child(job.restart(permanent)))
        == "w/significant");
}

TEST_CASE("a pool starts empty and restarts each child alone") {
  CHECK(get_error_keys(make_app().pool(make_echo_child())).empty());
  CHECK(
    get_error_keys(make_app().pool(make_echo_child()).child(make_echo_child()))
    == "app/pool");
  CHECK(get_error_keys(make_app().pool(make_echo_child()).strategy(one_for_all))
        == "app/strategy");
  CHECK(get_error_keys(make_app().pool(make_echo_child().shutdown(-1s)))
        == "app/pool.shutdown");
}

TEST_CASE("a spec with an unknown or misplaced setting is rejected") {
  CHECK(get_error_keys(make_app().strategy("x")) == "app/strategy");
  CHECK(get_error_keys(make_app().strategy(notify, {{"x", {}}}))
        == "app/strategy_args");
  CHECK(get_error_keys(make_app().child(child_of_type("w", ""))) == "w/type");
  CHECK(get_error_keys(make_app().child(make_echo_child().require("a = b")))
        == "w/requires");
  CHECK(
    get_error_keys(make_app().child(child_spec{supervisor_spec{"in"}}.health()))
    == "in/health");
}

TEST_CASE("validation lists ten errors and counts the rest") {
  auto spec = make_app();
  for (int i = 0; i < 13; ++i)
    spec.child(make_echo_child());
  CHECK_THROWS_WITH(supervision::validate_spec(spec, {strategies{}}),
                    Contains("'w': name: ") && Contains("and 2 more"));
}

TEST_CASE(
  "a node listens on a non-loopback address only if its cluster is insecure") {
  node_config config;
  config.name = "a";
  CHECK(get_error_keys(config).empty());
  config.listen.host = "10.0.0.1";
  CHECK(get_error_keys(config) == "node.listen");
  config.cluster = {.name = "c", .voters = {config.listen}, .insecure = true};
  CHECK(get_error_keys(config).empty());
  config.listen.host = "0.0.0.0";
  CHECK(get_error_keys(config) == "node.listen");
}

TEST_CASE("a node's name and voters and lease are checked") {
  node_config config;
  config.name = "../a";
  config.cluster = {.name = "c", .voters = {{"h", 1}, {"h", 1}}, .lease = 1ms};
  CHECK(get_error_keys(config)
        == "node.name, cluster.voters, cluster.voters, cluster.lease");
}
