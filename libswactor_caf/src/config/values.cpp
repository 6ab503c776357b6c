#include "config/values.hpp"

#include "util/clock.hpp"
#include "util/error.hpp"

#include <format>
#include <sstream>

namespace swactor::config {

namespace {

template <class T>
T get_exact_value(const toml::node& value, std::string_view expected) {
  if (auto result = value.value_exact<T>())
    return std::move(*result);
  throw util::error_exception{errc::invalid_config,
                              describe_mismatch(value, expected)};
}

} // namespace

void convert(const toml::node& value, std::string& result) {
  result = get_exact_value<std::string>(value, "a string in quotes");
}

void convert(const toml::node& value, bool& result) {
  result = get_exact_value<bool>(value, "true or false");
}

void convert(const toml::node& value, int64_t& result) {
  result = get_exact_value<int64_t>(value, "an integer");
}

void convert(const toml::node& value, uint32_t& result) {
  auto count = get_exact_value<int64_t>(value, "an integer");
  if (count < 0 || count > UINT32_MAX)
    throw util::error_exception{errc::invalid_config,
                                "must be between 0 and {}, got {}", UINT32_MAX,
                                count};
  result = static_cast<uint32_t>(count);
}

void convert(const toml::node& value, duration& result) {
  result = util::parse_duration(get_exact_value<std::string>(
    value, R"(a duration with a unit, in quotes, such as "5s" or "250ms")"));
}

void convert(const toml::node& value, address& result) {
  result = address::parse(get_exact_value<std::string>(
    value, R"(an address such as "127.0.0.1:4201")"));
}

void convert(const toml::node& value, std::filesystem::path& result) {
  auto text = get_exact_value<std::string>(value, "a path in quotes");
  if (text.empty() || text != printable(text))
    throw util::error_exception{
      errc::invalid_config,
      "must be a non-empty path without control characters, got {}",
      quote(text)};
  if (text.starts_with('~'))
    throw util::error_exception{
      errc::invalid_config,
      "must not start with '~', which is not expanded, got {}", quote(text)};
  result = text;
}

std::vector<const toml::node*> get_items(const toml::node& value) {
  if (!value.is_array())
    return {&value};
  std::vector<const toml::node*> items;
  for (const auto& item : *value.as_array())
    items.push_back(&item);
  return items;
}

std::string_view describe_type(const toml::node& value) {
  switch (value.type()) {
    case toml::node_type::table:
      return "a table";
    case toml::node_type::array:
      return "an array";
    case toml::node_type::string:
      return "a string";
    case toml::node_type::integer:
      return "an integer";
    case toml::node_type::floating_point:
      return "a float";
    case toml::node_type::boolean:
      return "a boolean";
    default:
      return "a date or a time";
  }
}

std::string describe_mismatch(const toml::node& value,
                              std::string_view expected) {
  std::ostringstream actual;
  if (const auto* text = value.as_string())
    actual << "the string " << quote(text->get());
  else if (value.is_value())
    actual << toml::node_view{value};
  else
    actual << describe_type(value);
  return std::format("must be {}, got {}", expected, actual.str());
}

} // namespace swactor::config
