#include "config/section.hpp"

#include "config/reader.hpp"
#include "util/strings.hpp"

#include <format>
#include <sstream>

namespace swactor::config {

namespace {

std::string format_scalar(const document& file, const toml::node& value) {
  if (const auto* text = value.as_string())
    return text->get();
  if (const auto* integer = value.as_integer())
    return std::to_string(integer->get());
  if (value.is_floating_point()) {
    std::string digits{file.get_source_text(value)};
    std::erase(digits, '_');
    return digits.substr(digits.starts_with('+') ? 1 : 0);
  }
  std::ostringstream text;
  text << toml::node_view{value};
  return text.str();
}

/// Omits `value`, since a misplaced URL or argument may contain a secret.
std::string describe_table_mismatch(const toml::node& value,
                                    std::string_view expected) {
  return std::format("must be {}, got {}", expected, describe_type(value));
}

} // namespace

const toml::node* section::find(std::string_view key) {
  if (known_keys_.empty() || known_keys_.back() != key)
    known_keys_.push_back(key);
  return table_->get(key);
}

bool section::read(std::string_view key, arguments& result) {
  auto values = find_table(key);
  if (values)
    flatten(key, values->get_entries(), "", result);
  return values.has_value();
}

bool section::read(std::string_view key, resource_map& result) {
  auto values = find_table(key);
  if (values)
    for (const auto& [name, value] : values->get_entries())
      values->read(name, result[std::string{name.str()}]);
  return values.has_value();
}

std::optional<section> section::find_table(std::string_view key) {
  const auto* value = find(key);
  if (value != nullptr && value->is_table())
    return section{*file_, *value->as_table(),
                   std::format("{}{}.", prefix_, key)};
  if (value != nullptr)
    reject(key, describe_table_mismatch(*value, "a table"));
  return std::nullopt;
}

std::vector<section> section::find_tables(std::string_view key) {
  std::vector<section> result;
  if (const auto* value = find(key)) {
    for (const auto* item : get_items(*value)) {
      if (item->is_table())
        result.emplace_back(*file_, *item->as_table(),
                            std::format("{}{}.", prefix_, key));
      else
        reject(key,
               describe_table_mismatch(
                 *item, std::format("[[{}{}]] tables", prefix_, key)),
               item);
    }
  }
  return result;
}

void section::reject_unknown_keys() {
  for (const auto& [key, value] : *table_)
    if (!std::ranges::contains(known_keys_, key.str()))
      reject(key.str(),
             "unknown key" + util::format_suggestion(key.str(), known_keys_));
  known_keys_ = std::vector<std::string_view>{};
}

void section::reject(std::string_view key, std::string_view cause,
                     const toml::node* node) const {
  if (node == nullptr)
    node = table_->contains(key) ? table_->get(key) : table_;
  file_->mark_rejected(*table_, std::string{key});
  file_->add_error(*node, std::format("{}{}", prefix_, key), cause);
}

void section::report_at_path(std::string_view path,
                             std::string_view cause) const {
  const toml::node* node = table_;
  for (auto rest = path; !rest.empty() && node->is_table();) {
    const auto& parent = *node->as_table();
    // The name of a resource may itself hold dots.
    auto key = parent.contains(rest) ? rest : rest.substr(0, rest.find('.'));
    if (file_->is_rejected(parent, std::string{key}))
      return;
    if (!parent.contains(key))
      break;
    node = parent.get(key);
    rest.remove_prefix(std::min(key.size() + 1, rest.size()));
  }
  file_->add_error(*node, std::format("{}{}", prefix_, path), cause);
}

void section::flatten(std::string_view key, const toml::table& source,
                      const std::string& prefix, arguments& result) const {
  for (const auto& [part, value] : source) {
    auto name = std::format("{}{}", prefix, part.str());
    auto reject_argument = [&](const toml::node& node, std::string_view cause) {
      reject(key, std::format("argument {}: {}", quote(name), cause), &node);
    };
    if (name.size() > max_argument_name_size) {
      reject_argument(value,
                      std::format("the name must have at most {} bytes, got {}",
                                  max_argument_name_size, name.size()));
    } else if (const auto* nested = value.as_table()) {
      if (nested->empty())
        reject_argument(value, "must have a value, got an empty table");
      flatten(key, *nested, std::format("{}.", name), result);
    } else if (result.contains(name)) {
      reject_argument(value, "must be unique, but is given twice");
    } else {
      auto& texts = result[name];
      for (const auto* item : get_items(value)) {
        if (item->is_value())
          texts.push_back(format_scalar(*file_, *item));
        else
          reject_argument(
            *item, describe_mismatch(*item, "a scalar or an array of scalars"));
      }
    }
  }
}

} // namespace swactor::config
