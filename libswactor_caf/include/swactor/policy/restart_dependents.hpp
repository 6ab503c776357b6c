#pragma once

#include "swactor/arguments.hpp"
#include "swactor/policy/strategy.hpp"

namespace swactor {

/// Restarts a child and all that depend on it, directly or through others.
/// Each parameter names a child and lists what it depends on:
/// `{ api = ["cache"], cache = ["db"] }`.
class restart_dependents : public restart_strategy {
public:
  explicit restart_dependents(argument_reader& parameters) {
    for (const auto& child : parameters.keys())
      for (const auto& dependency :
           parameters.get<std::vector<std::string>>(child))
        dependents_[dependency].push_back(child);
  }

  decision on_exit(const child_exit& exit, const siblings& children) override {
    std::set<std::string_view> affected;
    for (std::vector<std::string_view> unvisited{exit.name};
         !unvisited.empty();) {
      auto name = unvisited.back();
      unvisited.pop_back();
      auto direct = dependents_.find(name);
      if (affected.insert(name).second && direct != dependents_.end())
        unvisited.append_range(direct->second);
    }
    // A dependent may have been removed, so select from the current children.
    std::vector<std::string> others;
    for (const auto& child : children)
      if (child.name != exit.name && affected.contains(child.name))
        others.emplace_back(child.name);
    return decision::restart(std::move(others));
  }

private:
  std::map<std::string, std::vector<std::string>, std::less<>> dependents_;
};

} // namespace swactor
