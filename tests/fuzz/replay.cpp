#include "fuzz/targets.hpp"
#include "util/error.hpp"

#include <catch2/catch.hpp>

#include <filesystem>
#include <fstream>
#include <sstream>

using namespace swactor;

TEST_CASE("each fuzz target accepts its seeds") {
  for (const auto& target : fuzz::get_targets()) {
    CAPTURE(target.name);
    for (const auto& seed : target.seeds)
      CHECK_NOTHROW(target.run(seed));
  }
}

TEST_CASE("each input that a fuzzer has found is accepted or rejected") {
  size_t input_count = 0;
  for (const auto& file : std::filesystem::directory_iterator{
         SWACTOR_SOURCE_DIR "/tests/fuzz/found"}) {
    CAPTURE(file.path());
    auto name = file.path().filename().string();
    auto target = std::ranges::find(
      fuzz::get_targets(), name.substr(0, name.find('-')), &fuzz::target::name);
    REQUIRE(target != fuzz::get_targets().end());
    std::ostringstream bytes;
    bytes << std::ifstream{file.path()}.rdbuf();
    // Without a null terminator, a sanitizer detects a read past the end.
    const std::vector<char> unterminated{std::from_range, bytes.view()};
    auto run_target = [&] {
      try {
        target->run({unterminated.data(), unterminated.size()});
      } catch (const util::error_exception&) {
        // Rejecting the input is correct.
      }
    };
    CHECK_NOTHROW(run_target());
    ++input_count;
  }
  CHECK(input_count > 0);
}
