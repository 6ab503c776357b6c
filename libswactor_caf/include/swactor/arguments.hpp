#pragma once

#include "swactor/detail/fields.hpp"
#include "swactor/text.hpp"
#include "swactor/time.hpp"

#include <filesystem>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace swactor {

/// Named values for a child type or a strategy. Values are strings, since they
/// also come from command lines. A nested table has dotted keys, and an array
/// has several values for one key.
using arguments = std::map<std::string, std::vector<std::string>, std::less<>>;

namespace detail {

/// Fails a `static_assert` only in the branch that is taken.
template <class...>
inline constexpr bool always_false = false;

template <class T, template <class...> class Template>
inline constexpr bool is_specialization_of = false;

template <class... Parts, template <class...> class Template>
inline constexpr bool is_specialization_of<Template<Parts...>, Template> = true;

} // namespace detail

/// Reads `arguments` as typed values: `std::string`, `bool`, any number, any
/// `std::chrono::duration`, `std::filesystem::path`, or a `std::vector` of one
/// of those. Each member throws a `std::exception` that names the key if the
/// value is not of that type, or does not fit it.
class argument_reader {
public:
  /// Relative paths are resolved against `base_directory`.
  explicit argument_reader(const arguments& values,
                           std::filesystem::path base_directory = {})
    : values_(values), base_directory_(std::move(base_directory)) {}

  /// Returns an optional argument.
  template <class T>
  std::optional<T> find(std::string_view key) {
    const auto* texts = find_values(key);
    if (texts == nullptr)
      return std::nullopt;
    if constexpr (detail::is_specialization_of<T, std::vector>) {
      T converted;
      for (const auto& text : *texts)
        converted.push_back(convert<typename T::value_type>(key, text));
      return converted;
    } else {
      if (texts->size() != 1)
        refuse(key, "expected exactly one value, got "
                      + std::to_string(texts->size()));
      return convert<T>(key, texts->front());
    }
  }

  /// Returns a required argument.
  template <class T>
  T get(std::string_view key) {
    if (auto value = find<T>(key))
      return std::move(*value);
    throw_missing_argument(key);
  }

  template <class T>
  T get(std::string_view key, std::type_identity_t<T> fallback) {
    return find<T>(key).value_or(std::move(fallback));
  }

  /// Returns all keys that were given.
  std::vector<std::string> keys() const;

  /// Throws for a key that was given but never read, so that a typo is an
  /// error.
  void finish() const;

  /// Throws for a value that fails the caller's own validation.
  [[noreturn]] static void refuse(std::string_view key,
                                  std::string_view reason);

private:
  template <class T>
  T convert(std::string_view key, const std::string& text) const {
    using limits = std::numeric_limits<T>;
    if constexpr (std::same_as<T, std::string>) {
      return text;
    } else if constexpr (std::same_as<T, bool>) {
      return parse_bool(key, text);
    } else if constexpr (std::same_as<T, std::filesystem::path>) {
      return parse_path(key, text);
    } else if constexpr (detail::is_specialization_of<T,
                                                      std::chrono::duration>) {
      return cast_duration<T>(key, parse_duration(key, text));
    } else if constexpr (std::signed_integral<T>) {
      return static_cast<T>(
        parse_number<intmax_t>(key, text, limits::min(), limits::max()));
    } else if constexpr (std::unsigned_integral<T>) {
      return static_cast<T>(
        parse_number<uintmax_t>(key, text, 0, limits::max()));
    } else if constexpr (std::floating_point<T>) {
      return parse_number<T>(key, text, limits::lowest(), limits::max());
    } else {
      static_assert(detail::always_false<T>,
                    "an argument is a std::string, bool, number, duration or "
                    "path, or a std::vector of those");
      refuse(key, {});
    }
  }

  template <class Duration>
  static Duration cast_duration(std::string_view key, duration exact) {
    if (exact == forever)
      return Duration::max();
    auto result = std::chrono::duration_cast<Duration>(exact);
    if constexpr (std::integral<typename Duration::rep>)
      if (result != exact)
        throw_inexact_duration(key, exact, Duration{1});
    return result;
  }

  /// Is instantiated for the widest integers and for all floating-point types.
  template <class Number>
  static Number parse_number(std::string_view key, std::string_view text,
                             Number min, Number max);

  [[noreturn]] static void throw_inexact_duration(std::string_view key,
                                                  duration value,
                                                  duration resolution);

  static bool parse_bool(std::string_view key, std::string_view text);
  static duration parse_duration(std::string_view key, std::string_view text);
  std::filesystem::path parse_path(std::string_view key,
                                   std::string_view text) const;

  /// Records `key` as known, and returns its values or null.
  const std::vector<std::string>* find_values(std::string_view key);

  [[noreturn]] void throw_missing_argument(std::string_view key) const;

  const arguments& values_;
  std::filesystem::path base_directory_;
  std::set<std::string, std::less<>> known_keys_;
};

} // namespace swactor
