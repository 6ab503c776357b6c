// The store's representation in memory.

#include "coordination/coordinator.hpp"
#include "coordination/etcd/write_batch.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"

#include <catch2/catch.hpp>

#include <format>
#include <random>

using namespace swactor;
namespace etcd = coordination::etcd;

TEST_CASE("chunks merge to the same store as a map of the same writes") {
  std::mt19937 rng{1};
  etcd::chunk_list store;
  std::map<std::string, std::string> expected;
  for (int round = 0; round < 200; ++round) {
    etcd::write_batch::write_list writes(1 + rng() % 3);
    for (auto& changes : writes)
      for (auto count = rng() % 8; count > 0; --count) {
        auto& [key, value] = changes.emplace_back(std::to_string(rng() % 20));
        if (rng() % 3 == 0)
          expected.erase(key);
        else
          value = expected[key] =
            std::format("{}{}", std::string(rng() % 9000, 'x'), round);
      }
    if (rng() % 5 == 0)
      store.append({true, false, rng() % 2 == 0, "an incomplete write"});
    store = etcd::write_batch::make(store, writes, rng() % 10 == 0).store;
    std::vector<std::pair<const std::string, std::string>> actual;
    store.get_snapshot().for_each(
      [&actual](auto key, auto value) { actual.emplace_back(key, value); });
    REQUIRE(bool{std::ranges::equal(actual, expected)});
  }
}

TEST_CASE("a truncated write is an error") {
  auto bytes = util::encode(
    std::vector<coordination::store_change>{{"a", "1"}, {"b", {}}});
  while (!bytes.empty()) {
    bytes.pop_back();
    etcd::chunk_list store;
    store.append({true, true, true, bytes});
    CHECK_THROWS_AS(store.validate(), util::error_exception);
  }
}

TEST_CASE("a long chunk list is destroyed without recursion") {
  etcd::chunk_list store;
  store.append({.bytes = "first"});
  auto prefix = store;
  for (int index = 0; index < 300'000; ++index)
    store.append({.bytes = "x"});
  store = {};
  CHECK(prefix.get_byte_count() == 5);
}
