#include "swactor/policy/strategies.hpp"

#include "swactor/policy/circuit_breaker.hpp"
#include "swactor/policy/restart_dependents.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

namespace swactor {

namespace {

struct one_for_one_strategy : restart_strategy {
  decision on_exit(const child_exit&, const siblings&) override {
    return decision::restart();
  }

  bool ties_siblings() const override {
    return false;
  }
};

struct one_for_all_strategy : restart_strategy {
  decision on_exit(const child_exit&, const siblings& children) override {
    std::vector<std::string> names;
    for (const auto& child : children)
      names.emplace_back(child.name);
    return decision::restart(std::move(names));
  }
};

struct rest_for_one_strategy : restart_strategy {
  decision on_exit(const child_exit& exit, const siblings& children) override {
    std::vector<std::string> names;
    for (const auto& child : children)
      if (!names.empty() || child.name == exit.name)
        names.emplace_back(child.name);
    return decision::restart(std::move(names));
  }
};

struct notify_strategy : one_for_one_strategy {
  decision on_exit(const child_exit&, const siblings&) override {
    return decision::leave();
  }

  bool restarts_lost_children() const override {
    return false;
  }
};

} // namespace

strategies::strategies() {
  add(one_for_one, make_strategy<one_for_one_strategy>);
  add(one_for_all, make_strategy<one_for_all_strategy>);
  add(rest_for_one, make_strategy<rest_for_one_strategy>);
  add(notify, make_strategy<notify_strategy>);
  add("restart_dependents", make_strategy<restart_dependents>);
  add("circuit_breaker", make_strategy<circuit_breaker>);
  entries_[util::normalize_keyword("all_for_one")] = find(one_for_all);
}

strategies& strategies::add(std::string_view name, strategy_factory factory) {
  entries_[util::normalize_keyword(name)] = {std::string{name},
                                             std::move(factory)};
  return *this;
}

const std::string& strategies::canonical(std::string_view name) const {
  return find(name).name;
}

std::unique_ptr<restart_strategy>
strategies::make(std::string_view name, const arguments& parameters) const {
  const auto& found = find(name);
  try {
    argument_reader reader{parameters};
    auto strategy = found.factory(reader);
    reader.finish();
    if (!strategy)
      throw util::error_exception{errc::invalid_spec,
                                  "its factory returned nothing"};
    return strategy;
  } catch (...) {
    throw util::error_exception{errc::invalid_spec, "strategy {}: {}",
                                quote(found.name),
                                util::get_current_exception_message()};
  }
}

std::vector<std::string> strategies::names() const {
  std::set<std::string> distinct;
  for (const auto& registered : entries_)
    distinct.insert(registered.second.name);
  return {std::from_range, distinct};
}

const strategies::entry& strategies::find(std::string_view name) const {
  if (auto found = entries_.find(util::normalize_keyword(name));
      found != entries_.end())
    return found->second;
  auto known_names = names();
  throw util::error_exception{
    errc::invalid_spec, "unknown strategy {}{}", quote(name),
    util::format_suggestion(name, {std::from_range, known_names})};
}

} // namespace swactor
