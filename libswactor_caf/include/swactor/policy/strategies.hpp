#pragma once

#include "swactor/arguments.hpp"
#include "swactor/policy/strategy.hpp"

#include <memory>

namespace swactor {

/// Restarts only the child that exited.
inline constexpr std::string_view one_for_one = "one_for_one";

/// Restarts all children.
inline constexpr std::string_view one_for_all = "one_for_all";

/// Restarts the child that exited and those that were started after it.
inline constexpr std::string_view rest_for_one = "rest_for_one";

/// Reports the exit and restarts nothing.
inline constexpr std::string_view notify = "notify";

/// Makes a strategy from its parameters, or throws to refuse them.
using strategy_factory =
  std::function<std::unique_ptr<restart_strategy>(argument_reader&)>;

/// Makes a `Strategy` from an `argument_reader&`, or else from nothing.
template <class Strategy>
std::unique_ptr<restart_strategy> make_strategy(argument_reader& parameters) {
  if constexpr (std::is_constructible_v<Strategy, argument_reader&>)
    return std::make_unique<Strategy>(parameters);
  else
    return std::make_unique<Strategy>();
}

/// Strategies by name. Names match whatever their case, `_` and `-`.
class strategies {
public:
  /// Starts with the four above, `restart_dependents` and `circuit_breaker`.
  strategies();

  /// Adds or replaces a strategy.
  strategies& add(std::string_view name, strategy_factory factory);

  /// Returns a name as it was registered.
  /// @throws std::exception that suggests the nearest name.
  const std::string& canonical(std::string_view name) const;

  /// @throws std::exception if the name or a parameter is refused.
  std::unique_ptr<restart_strategy> make(std::string_view name,
                                         const arguments& parameters) const;

  std::vector<std::string> names() const;

private:
  struct entry {
    std::string name;
    strategy_factory factory;
  };

  const entry& find(std::string_view name) const;

  std::map<std::string, entry> entries_;
};

} // namespace swactor
