#include "swactor/factories.hpp"

#include "util/error.hpp"
#include "util/strings.hpp"

#include <ranges>

namespace swactor {

factories& factories::add_strategy(std::string_view name,
                                   strategy_factory make) {
  strategies_.add(name, std::move(make));
  return *this;
}

factories& factories::paths_start_at(std::filesystem::path directory) {
  base_directory_ = std::move(directory);
  return *this;
}

std::vector<std::string> factories::types() const {
  return {std::from_range, std::views::keys(types_)};
}

factory_ptr factories::resolve(const child_spec& spec) const {
  const auto& options = spec.options();
  auto resolved = spec.code();
  if (resolved && !options.args.empty())
    throw util::error_exception{
      errc::invalid_argument,
      "args is set, but only a child of a registered type takes args"};
  if (!resolved) {
    auto entry = types_.find(options.type);
    if (entry == types_.end()) {
      auto type_names = types();
      throw util::error_exception{
        errc::invalid_spec, "unknown child type {}{}", quote(options.type),
        util::format_suggestion(options.type, {std::from_range, type_names})};
    }
    try {
      argument_reader reader{options.args, base_directory_};
      resolved = entry->second(reader);
      reader.finish();
    } catch (...) {
      throw util::error_exception{errc::invalid_argument,
                                  util::get_current_exception_message()};
    }
  }
  if (!resolved)
    throw util::error_exception{
      errc::invalid_spec,
      "the function registered for child type {} returned a null factory",
      quote(options.type)};
  if (options.health && resolved->accepts() == nullptr)
    throw util::error_exception{
      errc::invalid_spec,
      "health: a task takes no messages, so it cannot have a health check"};
  return resolved;
}

} // namespace swactor
