#include "support/property.hpp"
#include "unit/supervision/random_tree_driver.hpp"

#include <format>

using namespace swactor::test;

TEST_CASE("random trees keep every invariant under random events") {
  check_property(
    [] {
      random_tree_driver driver{generate_number<uint32_t>(0, 1'000'000'000)};
      try {
        driver.run(generate_number(0, 120));
      } catch (const std::exception& error) {
        RC_FAIL(std::format("{}\n{}", error.what(), driver.event_log));
      }
    },
    4'000);
}
