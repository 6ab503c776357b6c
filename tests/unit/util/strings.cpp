#include "util/strings.hpp"

#include "swactor/address.hpp"
#include "swactor/arguments.hpp"
#include "util/utf8.hpp"

#include "support/property.hpp"
#include "util/clock.hpp"

#include <format>

using namespace swactor;
using namespace std::literals;
using Catch::Contains;
using test::check_property;
using test::generate_number;

TEST_CASE("truncate_utf8 keeps as many whole characters as fit") {
  check_property([] {
    auto limit = generate_number<size_t>(0, 30);
    std::string text;
    std::string fitting;
    for (auto count = generate_number(0, 12); count > 0; --count) {
      text += *rc::gen::element("a"s, "é"s, "€"s, "😀"s);
      if (text.size() <= limit)
        fitting = text;
    }
    RC_ASSERT(std::string{util::truncate_utf8(text, limit)} == fitting);
  });
  CHECK(util::truncate_utf8(std::string(2000, 'x')).size() == 1024);
}

TEST_CASE("printable text has no control characters") {
  CHECK(printable("é\n\x1B[0m\xC2\x9B") == "é\\n\\x1b[0m\\x9b");
  check_property([](const std::string& text) {
    auto escaped = printable(text);
    RC_ASSERT(std::ranges::none_of(
      escaped, [](unsigned char x) { return x < 0x20 || x == 0x7F; }));
    RC_ASSERT(printable(escaped) == escaped);
    RC_ASSERT(util::is_valid_utf8(escaped));
  });
}

TEST_CASE("only well-formed UTF-8 is valid") {
  for (const auto* text :
       {"", "\x7F", "\xC2\x80", "\xE0\xA0\x80", "\xED\x9F\xBF",
        "\xF0\x90\x80\x80", "\xF4\x8F\xBF\xBF"})
    CHECK(util::is_valid_utf8(text));
  for (const auto* text :
       {"\x80", "\xC1\xBF", "\xC3", "\xC3(", "\xE0\x9F\xBF", "\xED\xA0\x80",
        "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80", "\xFF"})
    CHECK_FALSE(util::is_valid_utf8(text));
  CHECK(printable("é\x9B[2J\xE2\x82") == "é\\x9b[2J\\xe2\\x82");
}

TEST_CASE("a long quote is truncated with an ellipsis") {
  CHECK(quote("a") == "'a'");
  CHECK(quote(std::string(300, 'x'))
        == std::format("'{}...'", std::string(255, 'x')));
}

TEST_CASE("a suggestion is the nearest word or else all words") {
  CHECK(util::format_suggestion("Leese", {"name", "lease"})
        == "; did you mean 'lease'?");
  CHECK(util::format_suggestion("quorum", {"name", "lease"})
        == "; use one of name, lease");
  CHECK(util::format_suggestion("x", {}).empty());
}

TEST_CASE("durations are read as people write them") {
  for (const auto* text : {"1.5s", "1500 ms", " 1.5 Seconds ", "0.025min"})
    CHECK(util::parse_duration(text) == 1500ms);
  CHECK(util::parse_duration("3µs") == 3us);
  CHECK(util::parse_duration("infinite") == forever);
  CHECK_THROWS_WITH(util::parse_duration("5"), Contains("no unit"));
  CHECK_THROWS_WITH(util::parse_duration("-5s"), Contains("negative"));
  CHECK_THROWS_WITH(util::parse_duration("200000d"), Contains("292 years"));
  for (const auto* text : {"", "s", "1,5s", "1.2.3s", "1m30s", "1e3s", "0.1ns"})
    CHECK_THROWS_WITH(util::parse_duration(text), Contains("not a duration"));
}

TEST_CASE("every duration reads back from its text") {
  CHECK(to_string(duration{90min}) == "90min");
  check_property([] {
    duration value{(INT64_MAX - generate_number(0L, 1000L))
                   >> generate_number(0, 63)};
    auto round = value - value % *rc::gen::element<duration>(1ns, 1ms, 1h);
    RC_ASSERT(util::parse_duration(to_string(round)).count() == round.count());
  });
  CHECK(util::parse_duration(to_string(forever - 1ns)) == forever - 1ns);
}

TEST_CASE("a deadline saturates at never") {
  CHECK(util::add_saturating(time_point{1s}, 2s) == time_point{3s});
  CHECK(util::add_saturating(time_point{1s}, forever) == never);
  CHECK(util::add_saturating(never - 1ns, 2ns) == never);
}

TEST_CASE("addresses have one spelling") {
  CHECK(address::parse(" Node-1.Example:80 ") == address{"node-1.example", 80});
  CHECK(to_string(address::parse("[0:0::1]:65535")) == "[::1]:65535");
  for (const auto* text :
       {"", "host", ":1", "h:0", "h:65536", "h:-1", "h:x", "::1:80", "[::1]",
        "[x]:1", "[]:1", "tcp://h:1", "a b:1", "127.0.0.256:1", "127.1:1",
        "0:1", "010.0.0.1:1"}) {
    CAPTURE(text);
    CHECK_THROWS_WITH(address::parse(text), Contains("not an address"));
  }
}

TEST_CASE("only loopback addresses count as loopback") {
  for (const auto* text : {"localhost:1", "127.9.9.9:1", "[::1]:1"})
    CHECK(address::parse(text).is_loopback());
  for (const auto* text : {"127.example:1", "128.0.0.1:1", "0.0.0.0:1"})
    CHECK_FALSE(address::parse(text).is_loopback());
  CHECK(address::parse("[0::0]:1").is_wildcard());
}

TEST_CASE("arguments are read as typed values") {
  arguments values{{"n", {" 12"}},
                   {"on", {"True"}},
                   {"rate", {"0.5"}},
                   {"every", {"20ms"}},
                   {"hosts", {"a", "b"}}};
  argument_reader reader{values};
  CHECK(reader.get<int64_t>("n") == 12);
  CHECK(reader.get<bool>("on"));
  CHECK(reader.get<double>("rate") == 0.5);
  CHECK(reader.get<duration>("every") == 20ms);
  CHECK(reader.get<std::string>("host", "c") == "c");
  CHECK_THROWS_WITH(reader.finish(), Contains("did you mean 'host'"));
  CHECK(reader.get<std::vector<std::string>>("hosts").size() == 2);
  CHECK_NOTHROW(reader.finish());
  CHECK_THROWS_WITH(reader.get<int64_t>("rate"), Contains("'rate': '0.5'"));
  CHECK_THROWS_WITH(reader.get<bool>("n"), Contains("true or false"));
  CHECK_THROWS_WITH(reader.get<std::string>("hosts"), Contains("exactly one"));
  CHECK_THROWS_WITH(reader.get<double>("x"), Contains("'x' is missing"));
}
