#pragma once

#include "swactor/address.hpp"
#include "swactor/enum_names.hpp"
#include "swactor/time.hpp"
#include "util/enum_parser.hpp"
#include "util/error.hpp"

#include <toml++/toml.h>

#include <filesystem>

namespace swactor::config {

// Each `convert` stores a TOML value in `result`. Otherwise it leaves `result`
// unchanged, and throws an `error_exception` that names the allowed values and
// the value given.

void convert(const toml::node& value, std::string& result);
void convert(const toml::node& value, bool& result);
void convert(const toml::node& value, int64_t& result);
void convert(const toml::node& value, uint32_t& result);
void convert(const toml::node& value, duration& result);
void convert(const toml::node& value, address& result);
void convert(const toml::node& value, std::filesystem::path& result);

/// Ignores case, `_` and `-`.
template <named_enum Enum>
void convert(const toml::node& value, Enum& result) {
  std::string word;
  convert(value, word);
  result = util::parse_enum<Enum>(word);
}

template <class T>
void convert(const toml::node& value, std::optional<T>& result) {
  T converted{};
  convert(value, converted);
  result = std::move(converted);
}

/// Returns the items of an array. Any other value is a list of one.
std::vector<const toml::node*> get_items(const toml::node& value);

/// Returns the type of `value`, such as "an integer".
std::string_view describe_type(const toml::node& value);

/// Returns "must be `expected`, got" and `value`, or its type if `value` is not
/// a scalar.
std::string describe_mismatch(const toml::node& value,
                              std::string_view expected);

} // namespace swactor::config
