#include "policy/constraint.hpp"

#include "util/error.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <cmath>
#include <format>

namespace swactor::policy {

namespace {

using relation = constraint::relation;

constexpr std::string_view delimiters = " \t\r\n=!<>(),&|'\"";

std::optional<long double> parse_finite_number(std::string_view text) {
  auto value = util::parse_number<long double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

/// Returns whether the relation compares numbers by order.
bool is_ordering(relation comparison) {
  return comparison == relation::less || comparison == relation::less_equal
         || comparison == relation::greater
         || comparison == relation::greater_equal;
}

bool compare_numbers(std::optional<long double> left, relation comparison,
                     std::optional<long double> right) {
  if (!left || !right)
    return false;
  switch (comparison) {
    case relation::less:
      return *left < *right;
    case relation::less_equal:
      return *left <= *right;
    case relation::greater:
      return *left > *right;
    case relation::greater_equal:
      return *left >= *right;
    default:
      return *left == *right;
  }
}

/// A recursive-descent parser for one constraint.
class constraint_parser {
public:
  explicit constraint_parser(std::string_view text)
    : text_(text), remaining_(util::trim(text)) {}

  constraint parse() {
    constraint result;
    result.key = consume_word();
    if (result.key.empty())
      throw_syntax_error(
        "expected a label or a resource at the start, such as 'gpu'");
    if (remaining_.empty())
      return result;
    result.comparison = parse_relation(result.key);
    if (result.comparison == relation::in
        || result.comparison == relation::not_in)
      result.values = parse_list();
    else
      result.values = {parse_value(name_of(result.comparison))};
    if (!remaining_.empty())
      throw_syntax_error(
        std::format("unexpected {} after the value; quote a value with spaces, "
                    "and give each condition as a separate entry",
                    quote(remaining_)));
    if (is_ordering(result.comparison) && !result.values[0].number)
      throw_syntax_error(std::format("{} needs a plain number, not {}",
                                     name_of(result.comparison),
                                     quote(result.values[0].text)));
    return result;
  }

private:
  [[noreturn]] void throw_syntax_error(std::string_view reason) const {
    throw util::error_exception{errc::invalid_argument,
                                "{} is not a constraint: {}", quote(text_),
                                reason};
  }

  std::string_view consume(size_t size) {
    auto consumed = remaining_.substr(0, size);
    remaining_ = util::trim(remaining_.substr(consumed.size()));
    return consumed;
  }

  std::string_view consume_word() {
    return consume(remaining_.find_first_of(delimiters));
  }

  bool try_consume(char character) {
    return remaining_.starts_with(character) && !consume(1).empty();
  }

  relation parse_relation(std::string_view key) {
    std::string symbol{consume(remaining_.find_first_not_of("=!<>"))};
    if (symbol.empty())
      symbol = util::to_lower(consume_word());
    if (symbol == "not")
      symbol += std::format(" {}", util::to_lower(consume_word()));
    auto symbols = enum_names(relation{});
    auto found = std::find(symbols.begin() + 1, symbols.end(), symbol);
    if (found == symbols.end())
      throw_syntax_error(std::format(
        "expected one of ==, !=, <, <=, >, >=, in and not in after {}",
        quote(key)));
    return static_cast<relation>(found - symbols.begin());
  }

  constraint::operand parse_value(std::string_view previous_token) {
    std::string_view value;
    if (remaining_.starts_with('"') || remaining_.starts_with('\'')) {
      auto end = remaining_.find(remaining_[0], 1);
      if (end == std::string_view::npos)
        throw_syntax_error(
          std::format("the quote in {} is not closed", quote(remaining_)));
      value = consume(end + 1).substr(1, end - 1);
    } else {
      value = consume_word();
      if (value.empty())
        throw_syntax_error(
          std::format("expected a value after {}", previous_token));
    }
    return {std::string{value}, parse_finite_number(value)};
  }

  std::vector<constraint::operand> parse_list() {
    std::vector<constraint::operand> values;
    if (try_consume('('))
      for (values = {parse_value("'('")}; try_consume(',');)
        values.push_back(parse_value("','"));
    if (values.empty() || !try_consume(')'))
      throw_syntax_error(
        "expected a list such as (a, b); quote a value with spaces");
    return values;
  }

  std::string_view text_;
  std::string_view remaining_;
};

} // namespace

constraint constraint::parse(std::string_view text) {
  return constraint_parser{text}.parse();
}

bool constraint::is_satisfied_by(const capabilities& node) const {
  auto label = node.labels.find(key);
  bool has_label = label != node.labels.end();
  std::optional<long double> amount;
  if (auto found = node.resources.find(key); found != node.resources.end())
    amount = static_cast<long double>(found->second);
  if (comparison == relation::present)
    return has_label || amount > 0;
  if (is_ordering(comparison))
    return compare_numbers(amount, comparison, values[0].number)
           || (has_label
               && compare_numbers(parse_finite_number(label->second),
                                  comparison, values[0].number));
  bool is_listed = std::ranges::any_of(values, [&](const operand& value) {
    return compare_numbers(amount, relation::equal, value.number)
           || (has_label && label->second == value.text);
  });
  return is_listed
         == (comparison == relation::equal || comparison == relation::in);
}

} // namespace swactor::policy
