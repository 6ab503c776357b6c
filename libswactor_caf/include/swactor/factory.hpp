#pragma once

#include "swactor/caf_compat/spawn.hpp"
#include "swactor/child_context.hpp"
#include "swactor/error.hpp"
#include "swactor/spec.hpp"

#include <stop_token>

namespace swactor {

/// Creates new state for each start of a child. Get one from `actor_factory` or
/// `task_factory`. It must be thread-safe.
class factory {
public:
  virtual ~factory() = default;

  /// Returns what its actors accept, or null if it runs tasks.
  virtual const actor_interface* accepts() const noexcept {
    return nullptr;
  }

  /// Makes an actor without launching it.
  virtual caf::strong_actor_ptr make(const child_context&,
                                     caf::actor_config&) const {
    return nullptr;
  }

  /// Runs a task to its end.
  virtual caf::error run(const child_context&, const std::stop_token&) const {
    return {};
  }

  /// Returns the request that checks an actor's health, or an empty message.
  virtual caf::message probe() const {
    return {};
  }

  /// Tells whether it has an `instance_of` argument, which a stale replica of
  /// the names would resolve wrongly.
  virtual bool needs_current_names() const noexcept {
    return false;
  }
};

using factory_ptr = std::shared_ptr<const factory>;

/// A factory that remembers its actors' handle type.
template <class Handle>
struct typed_factory : factory_ptr {
  explicit typed_factory(factory_ptr erased) : factory_ptr(std::move(erased)) {}
};

/// A placeholder for an argument that `make` creates from the `child_context`
/// at each start. All other arguments are copied.
template <class Function>
struct per_start {
  Function make;
};

template <class Function>
per_start(Function) -> per_start<Function>;

/// A placeholder for the instance's `child_context`.
inline constexpr per_start this_child{
  [](const child_context& context) { return context; }};

namespace detail {

/// Throws a `std::exception` with the message of `error`.
[[noreturn]] void throw_lookup_error(const caf::error& error);

template <class Handle>
Handle require_handle(caf::expected<Handle> found) {
  if (!found)
    throw_lookup_error(found.error());
  return std::move(*found);
}

template <class Handle>
struct instance_finder {
  std::string name;

  Handle operator()(const child_context& context) const {
    return require_handle(context.lookup<Handle>(name));
  }
};

template <class Bound>
inline constexpr bool is_instance_finder = false;

template <class Handle>
inline constexpr bool is_instance_finder<per_start<instance_finder<Handle>>> =
  true;

} // namespace detail

/// A placeholder for a handle that follows another name through its restarts.
template <actor_handle Handle = caf::actor>
auto ref_to(std::string name) {
  return per_start{[name = std::move(name)](const child_context& context) {
    return detail::require_handle(context.ref<Handle>(name));
  }};
}

/// A placeholder for the instance that has another name at each start, for an
/// actor that monitors it, links to it or compares it with a sender. It does
/// not follow restarts, so restart both together with a strategy such as
/// `rest_for_one`.
template <actor_handle Handle = caf::actor>
auto instance_of(std::string name) {
  return per_start{detail::instance_finder<Handle>{std::move(name)}};
}

namespace detail {

template <class Argument>
Argument make_argument(const Argument& bound, const child_context&) {
  return bound;
}

template <class Function>
auto make_argument(const per_start<Function>& bound,
                   const child_context& context) {
  return bound.make(context);
}

template <class Bound>
using argument_t = decltype(make_argument(
  std::declval<const Bound&>(), std::declval<const child_context&>()));

template <class Actor>
struct class_spawn_traits {};

template <std::derived_from<caf::abstract_actor> Actor>
struct class_spawn_traits<Actor> {
  using handle = caf::infer_handle_from_class_t<Actor>;
  using actor = Actor;

  template <class... Args>
  static constexpr bool accepts_arguments =
    caf_compat::constructible_by_spawn<Actor, caf::actor_config&, Args...>;

  template <class... Args>
  static auto make(caf::actor_system& system, caf::actor_config& config,
                   Args&&... args) {
    return caf_compat::construct_actor<Actor>(system, config,
                                              std::forward<Args>(args)...);
  }
};

template <class Recipe, caf::spawn_options Options, class... Bound>
class actor_factory final : public factory {
public:
  explicit actor_factory(Bound... bound) : bound_(std::move(bound)...) {}

  const actor_interface* accepts() const noexcept override {
    return &get_actor_interface<typename Recipe::handle>();
  }

  caf::strong_actor_ptr make(const child_context& context,
                             caf::actor_config& config) const override {
    if constexpr (Options == caf::detached)
      caf_compat::set_detached(config);
    return std::apply(
      [&](const auto&... bound) {
        return Recipe::make(context.system(), config,
                            make_argument(bound, context)...);
      },
      bound_);
  }

  bool needs_current_names() const noexcept override {
    return (is_instance_finder<Bound> || ...);
  }

private:
  std::tuple<Bound...> bound_;
};

// The checks below fail the build with one sentence, in place of a long error
// from CAF's templates.

template <class... Bound>
constexpr bool check_copyable() {
  constexpr bool copyable = (std::is_copy_constructible_v<Bound> && ...);
  static_assert(copyable, "each start gets a copy of the function and its "
                          "arguments; use a std::shared_ptr, or make the value "
                          "with swactor::per_start");
  return copyable;
}

template <class Recipe, caf::spawn_options Options, class... Bound>
constexpr bool check_actor() {
  if constexpr (!requires { typename Recipe::actor; })
    static_assert(always_false<Recipe>,
                  "this is no actor: pass a class derived from a CAF actor, or "
                  "a function with no auto parameters");
  else if constexpr (!std::is_base_of_v<caf::scheduled_actor,
                                        typename Recipe::actor>)
    static_assert(always_false<Recipe>,
                  "only event-based actors can be supervised; "
                  "run blocking code as a swactor::task");
  else if constexpr (std::is_base_of_v<caf::io::abstract_broker,
                                       typename Recipe::actor>)
    static_assert(always_false<Recipe>,
                  "a broker cannot be supervised; supervise "
                  "an actor that spawns it and links to it");
  else if constexpr (Options != caf::no_spawn_options
                     && Options != caf::detached)
    static_assert(always_false<Recipe>,
                  "the only spawn option for a child is caf::detached");
  else if constexpr (!Recipe::template accepts_arguments<argument_t<Bound>...>)
    static_assert(always_false<Recipe>,
                  "the actor's function or constructor does "
                  "not take these arguments");
  else
    return check_copyable<Bound...>();
  return false;
}

template <class T>
concept task_result = std::is_void_v<T> || std::convertible_to<T, caf::error>;

template <class Function, class... Bound>
constexpr bool check_task() {
  if constexpr (!std::is_invocable_v<Function&, const std::stop_token&,
                                     argument_t<Bound>...>)
    static_assert(always_false<Function>,
                  "a task's function takes a "
                  "std::stop_token, and then its arguments");
  else if constexpr (!task_result<
                       std::invoke_result_t<Function&, const std::stop_token&,
                                            argument_t<Bound>...>>)
    static_assert(always_false<Function>,
                  "a task's function returns void or a caf::error");
  else
    return check_copyable<Function, Bound...>();
  return false;
}

template <class Recipe, caf::spawn_options Options, class... Bound>
auto make_actor_factory(Bound... bound) {
  if constexpr (check_actor<Recipe, Options, Bound...>())
    return typed_factory<typename Recipe::handle>{
      std::make_shared<actor_factory<Recipe, Options, Bound...>>(
        std::move(bound)...)};
  else
    return typed_factory<caf::actor>{nullptr};
}

using task_body =
  std::function<caf::error(const child_context&, const std::stop_token&)>;

factory_ptr make_task_factory(task_body body, bool needs_current_names);

factory_ptr add_probe(factory_ptr plain, caf::message request);

} // namespace detail

/// Makes function-based actors, from what `spawn` would take.
template <caf::spawn_options Options = caf::no_spawn_options, class Function,
          class... Args>
auto actor_factory(Function function, Args... args) {
  return detail::make_actor_factory<caf_compat::spawn_traits<Function>,
                                    Options>(std::move(function),
                                             std::move(args)...);
}

/// Makes class-based actors, from what `spawn<Actor>` would take.
template <class Actor, caf::spawn_options Options = caf::no_spawn_options,
          class... Args>
auto actor_factory(Args... args) {
  return detail::make_actor_factory<detail::class_spawn_traits<Actor>, Options>(
    std::move(args)...);
}

/// Runs a new copy of `function(std::stop_token, args...)` on its own thread.
/// The task fails by throwing, or by returning a `caf::error`.
template <class Function, class... Args>
factory_ptr task_factory(Function function, Args... args) {
  if constexpr (!detail::check_task<Function, Args...>())
    return nullptr;
  else
    return detail::make_task_factory(
      [=](const child_context& context,
          const std::stop_token& stop) -> caf::error {
        auto copy = function;
        auto call = [&] {
          return copy(stop, detail::make_argument(args, context)...);
        };
        if constexpr (std::is_void_v<decltype(call())>) {
          call();
          return {};
        } else {
          return call();
        }
      },
      (detail::is_instance_finder<Args> || ...));
}

/// Gives a factory its own health probe: a request made of `content`, which
/// fails if the answer is an error or `false`, or comes too late.
template <class... Content>
factory_ptr with_probe(factory_ptr plain, Content... content) {
  return detail::add_probe(std::move(plain),
                           caf::make_message(std::move(content)...));
}

/// Describes a child that is a function-based actor.
template <caf::spawn_options Options = caf::no_spawn_options, class Function,
          class... Args>
[[nodiscard]] child_spec child(std::string name, Function function,
                               Args... args) {
  if constexpr (std::derived_from<Function, factory_ptr>
                && sizeof...(Args) == 0)
    return {std::move(name), std::move(function)};
  else
    return {std::move(name),
            actor_factory<Options>(std::move(function), std::move(args)...)};
}

/// Describes a child that is a class-based actor.
template <class Actor, caf::spawn_options Options = caf::no_spawn_options,
          class... Args>
[[nodiscard]] child_spec child(std::string name, Args... args) {
  return {std::move(name), actor_factory<Actor, Options>(std::move(args)...)};
}

/// Describes a child that is a plain function; see `task_factory`.
template <class Function, class... Args>
[[nodiscard]] child_spec task(std::string name, Function function,
                              Args... args) {
  return {std::move(name),
          task_factory(std::move(function), std::move(args)...)};
}

} // namespace swactor
