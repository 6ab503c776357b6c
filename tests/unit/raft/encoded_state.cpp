#include "coordination/raft/encoded_state.hpp"

#include "coordination/coordinator.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"

#include <catch2/catch.hpp>

#include <random>

using namespace swactor;
using namespace swactor::coordination;

namespace {

/// The state of format 1, fully decoded.
struct reference_state {
  std::map<std::string, std::string> store;
  std::map<std::string, lease_record> leases;
  duration lease_grace_period{};
  std::vector<store_change> staged;

  void apply_write(const store_write& part) {
    if (part.is_first)
      staged.clear();
    staged.append_range(part.changes);
    if (!part.is_last)
      return;
    for (const auto& [key, value] : std::exchange(staged, {})) {
      if (value)
        store[key] = *value;
      else
        store.erase(key);
    }
  }

  SWACTOR_FIELDS(store, leases, lease_grace_period, staged)
};

} // namespace

TEST_CASE("merging encoded writes equals applying them to a map") {
  std::mt19937 random{GENERATE(range(0U, 20U))};
  reference_state expected;
  log_prefix prefix;
  for (int step = 0; step < 100; ++step) {
    store_write part{{}, random() % 2 == 0, random() % 2 == 0};
    for (auto count = random() % 5; count > 0; --count) {
      auto& change = part.changes.emplace_back(
        std::string(random() % 3, static_cast<char>(random() % 4 * 80)));
      if (random() % 3 != 0)
        change.value = std::string(random() % 200, 'v');
    }
    expected.apply_write(part);
    prefix.entries.push_back(
      std::make_shared<log_entry>(1, util::encode(command{part})));
    auto state = merged_state{prefix}.encode_state();
    REQUIRE(state == util::encode(expected));
    if (random() % 5 == 0)
      prefix = {std::make_shared<snapshot>(1, 1, voter_list{}, state)};
  }
}

TEST_CASE("a truncated state or command is malformed") {
  auto state = util::encode(
    reference_state{{{"a", "1"}, {"b", "2"}}, {}, {}, {{"c", "3"}}});
  CHECK_NOTHROW(read_replicated_state(state));
  for (size_t size = 0; size < state.size(); ++size)
    CHECK_THROWS_AS(read_replicated_state(state.substr(0, size)),
                    util::error_exception);
  auto write = util::encode(command{store_write{{{"a", "1"}}}});
  CHECK(is_valid_command(write));
  for (size_t size = 1; size < write.size(); ++size)
    CHECK_FALSE(is_valid_command(write.substr(0, size)));
}
