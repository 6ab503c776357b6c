#include "util/codec.hpp"

#include "swactor/options.hpp"
#include "util/error.hpp"

#include <catch2/catch.hpp>

using namespace swactor;
using namespace std::literals;

namespace {

struct original {
  int64_t number = 0;

  SWACTOR_FIELDS(number)
};

struct extended {
  int64_t number = 0;
  std::string added = "default";

  SWACTOR_FIELDS(number, added)
};

} // namespace

TEST_CASE("the binary format stays as it is") {
  CHECK(util::encode(extended{-65, "hi"}) == "\x02\x81\x01\x02hi"s);
  CHECK(util::encode(std::optional<duration>{1ns}) == "\x01\x02"s);
  CHECK(util::encode(std::variant<bool, std::string>{"x"s}) == "\x01\x01x"s);
}

TEST_CASE("extreme numbers survive encoding") {
  for (int64_t value : {INT64_MIN, int64_t{-1}, int64_t{0}, INT64_MAX})
    CHECK(util::decode<int64_t>(util::encode(value)) == value);
  CHECK(util::decode<uint64_t>(util::encode(UINT64_MAX)) == UINT64_MAX);
  CHECK_THROWS_AS(util::decode<uint16_t>(util::encode(65536U)),
                  util::error_exception);
}

TEST_CASE("a field that older data lacks keeps its default") {
  auto value = util::decode<extended>(util::encode(original{7}));
  CHECK(value.number == 7);
  CHECK(value.added == "default");
  CHECK_THROWS_AS(util::decode<original>(util::encode(extended{})),
                  util::error_exception);
}

TEST_CASE("truncated or padded data is rejected") {
  child_options options;
  options.args = {{"path", {"a", "b"}}};
  options.health.emplace();
  auto bytes = util::encode(options);
  CHECK(util::decode<child_options>(bytes).args == options.args);
  for (size_t size = 0; size < bytes.size(); ++size)
    CHECK_THROWS_AS(util::decode<child_options>(bytes.substr(0, size)),
                    util::error_exception);
  CHECK_THROWS_AS(util::decode<child_options>(bytes + '\0'),
                  util::error_exception);
  CHECK_THROWS_AS(util::decode<restart_type>("\x03"), util::error_exception);
}
