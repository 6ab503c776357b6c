#include "swactor/arguments.hpp"

#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <format>
#include <ranges>

namespace swactor {

void argument_reader::refuse(std::string_view key, std::string_view reason) {
  throw util::error_exception{errc::invalid_argument, "argument {}: {}",
                              quote(key), reason};
}

template <class Number>
Number argument_reader::parse_number(std::string_view key,
                                     std::string_view text,
                                     [[maybe_unused]] Number min,
                                     [[maybe_unused]] Number max) {
  auto value = util::parse_number<Number>(util::trim(text));
  if constexpr (std::integral<Number>) {
    if (!value || *value < min || *value > max)
      refuse(key, std::format("{} is not a whole number from {} to {}",
                              quote(text), min, max));
  } else if (!value) {
    refuse(key, std::format("{} is not a number", quote(text)));
  }
  return *value;
}

template intmax_t argument_reader::parse_number(std::string_view,
                                                std::string_view, intmax_t,
                                                intmax_t);
template uintmax_t argument_reader::parse_number(std::string_view,
                                                 std::string_view, uintmax_t,
                                                 uintmax_t);
template float argument_reader::parse_number(std::string_view, std::string_view,
                                             float, float);
template double argument_reader::parse_number(std::string_view,
                                              std::string_view, double, double);
template long double argument_reader::parse_number(std::string_view,
                                                   std::string_view,
                                                   long double, long double);

void argument_reader::throw_inexact_duration(std::string_view key,
                                             duration value,
                                             duration resolution) {
  refuse(key, std::format("{} cannot be counted in steps of {}",
                          to_string(value), to_string(resolution)));
}

bool argument_reader::parse_bool(std::string_view key, std::string_view text) {
  auto word = util::to_lower(util::trim(text));
  if (word != "true" && word != "false")
    refuse(key, std::format("{} is not true or false", quote(text)));
  return word == "true";
}

duration argument_reader::parse_duration(std::string_view key,
                                         std::string_view text) try {
  return util::parse_duration(text);
} catch (const util::error_exception& exception) {
  refuse(key, exception.what());
}

std::filesystem::path argument_reader::parse_path(std::string_view key,
                                                  std::string_view text) const {
  if (text.empty() || text.contains('\0'))
    refuse(key, std::format("{} is not a path", quote(text)));
  if (text.starts_with('~'))
    refuse(key, std::format("'~' is not expanded; write the whole path, got {}",
                            quote(text)));
  return base_directory_ / text;
}

const std::vector<std::string>*
argument_reader::find_values(std::string_view key) {
  known_keys_.emplace(key);
  auto entry = values_.find(key);
  return entry != values_.end() ? &entry->second : nullptr;
}

std::vector<std::string> argument_reader::keys() const {
  return {std::from_range, std::views::keys(values_)};
}

void argument_reader::finish() const {
  for (const auto& entry : values_)
    if (!known_keys_.contains(entry.first))
      throw util::error_exception{
        errc::invalid_argument, "unknown argument {}{}", quote(entry.first),
        known_keys_.empty() ? "; it takes none"
                            : util::format_suggestion(
                                entry.first, {std::from_range, known_keys_})};
}

void argument_reader::throw_missing_argument(std::string_view key) const {
  throw util::error_exception{
    errc::invalid_argument, "argument {} is missing{}{}", quote(key),
    values_.empty() ? "" : "; given: ", printable(util::join(keys()))};
}

} // namespace swactor
