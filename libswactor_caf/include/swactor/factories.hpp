#pragma once

#include "swactor/factory.hpp"

namespace swactor {

/// A placeholder in `factories::add` for the value of one key of a child's
/// `args`. `argument_reader` lists the supported types.
template <class T>
class from_args {
public:
  /// Without a `fallback`, the key must be given.
  explicit from_args(std::string key, std::optional<T> fallback = std::nullopt)
    : key_(std::move(key)), fallback_(std::move(fallback)) {}

  T read(argument_reader& args) const {
    return fallback_ ? args.get<T>(key_, *fallback_) : args.get<T>(key_);
  }

private:
  std::string key_;
  std::optional<T> fallback_;
};

namespace detail {

template <class Bound>
auto resolve_argument(const Bound& bound, argument_reader& args) {
  if constexpr (is_specialization_of<Bound, from_args>)
    return bound.read(args);
  else
    return bound;
}

} // namespace detail

/// The child types and strategies that specs and config files can name.
class factories {
public:
  /// Converts a child's `args` to its factory, or throws to reject them.
  /// Validation calls it too, so it must have no side effects.
  using child_type = std::function<factory_ptr(argument_reader&)>;

  /// Adds a child type: what `actor_factory` takes, where any argument may be
  /// `from_args`; or a `child_type` function; or a factory.
  template <caf::spawn_options Options = caf::no_spawn_options, class Source,
            class... Args>
  factories& add(std::string type, Source source, Args... args) {
    if constexpr (sizeof...(Args) == 0
                  && std::derived_from<Source, factory_ptr>)
      types_[std::move(type)] = [source](argument_reader&) { return source; };
    else if constexpr (std::is_invocable_r_v<factory_ptr, Source&,
                                             argument_reader&>)
      types_[std::move(type)] = std::move(source);
    else
      add_with_arguments(
        std::move(type),
        [](auto... resolved) {
          return actor_factory<Options>(std::move(resolved)...);
        },
        std::move(source), std::move(args)...);
    return *this;
  }

  /// Adds a child type that is a class-based actor.
  template <class Actor, caf::spawn_options Options = caf::no_spawn_options,
            class... Args>
  factories& add(std::string type, Args... args) {
    return add_with_arguments(
      std::move(type),
      [](auto... resolved) {
        return actor_factory<Actor, Options>(std::move(resolved)...);
      },
      std::move(args)...);
  }

  /// Adds a child type that is a task; see `task_factory`.
  template <class Function, class... Args>
  factories& add_task(std::string type, Function function, Args... args) {
    return add_with_arguments(
      std::move(type),
      [](auto... resolved) { return task_factory(std::move(resolved)...); },
      std::move(function), std::move(args)...);
  }

  /// Sets the base of relative paths in a child's `args`. The default is the
  /// working directory.
  factories& paths_start_at(std::filesystem::path directory);

  /// Adds a strategy, made from an `argument_reader&` or else from nothing.
  template <std::derived_from<restart_strategy> Strategy>
  factories& add_strategy(std::string_view name) {
    return add_strategy(name, make_strategy<Strategy>);
  }

  factories& add_strategy(std::string_view name, strategy_factory make);

  bool knows(std::string_view type) const {
    return types_.contains(type);
  }

  std::vector<std::string> types() const;

  const swactor::strategies& strategies() const noexcept {
    return strategies_;
  }

  /// Returns a spec's own factory, or else makes one from its type.
  /// @throws std::exception if the type is unknown or refuses the arguments.
  factory_ptr resolve(const child_spec& spec) const;

private:
  /// Adds a type that calls `make` with `bound`, with each `from_args` replaced
  /// by its value.
  template <class Make, class... Bound>
  factories& add_with_arguments(std::string type, Make make, Bound... bound) {
    if constexpr ((detail::is_specialization_of<Bound, from_args> || ...))
      return add(std::move(type), [=](argument_reader& args) -> factory_ptr {
        return make(detail::resolve_argument(bound, args)...);
      });
    else
      return add(std::move(type), factory_ptr{make(std::move(bound)...)});
  }

  std::filesystem::path base_directory_;
  std::map<std::string, child_type, std::less<>> types_;
  swactor::strategies strategies_;
};

} // namespace swactor
