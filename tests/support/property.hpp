#pragma once

#include <catch2/catch.hpp>
#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <sstream>

namespace swactor::test {

/// Runs a RapidCheck property on the same `run_count` cases every time, and
/// fails the Catch test with the smallest counterexample.
template <class Property>
void check_property(Property property, int run_count = 200, uint64_t seed = 1) {
  rc::detail::TestParams parameters;
  parameters.seed = seed;
  parameters.maxSuccess = run_count;
  rc::detail::TestListenerAdapter null_listener;
  auto result = rc::detail::checkTestable(
    std::move(property), rc::detail::TestMetadata{}, parameters, null_listener,
    std::unordered_map<std::string, rc::detail::Reproduce>{});
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  INFO("seed " << seed << ": " << report.str());
  REQUIRE(result.template is<rc::detail::SuccessResult>());
}

/// Generates a number in [`low`, `high`]. Call it only inside a property.
template <class Number>
Number generate_number(Number low, std::type_identity_t<Number> high) {
  return *rc::gen::resize(rc::kNominalSize,
                          rc::gen::inRange<Number>(low, high + 1));
}

} // namespace swactor::test
