#pragma once

// Constructs actors without launching them, on CAF 0.17 and on CAF 1.

#include <caf/actor_cast.hpp>
#include <caf/actor_system.hpp>
#include <caf/config.hpp>
#include <caf/error.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/stateful_actor.hpp>
#include <caf/type_id.hpp>

// CAF_VERSION is unusable: on 1.1.0 it is an octal literal, and the smaller
// one.
#if CAF_MAJOR_VERSION >= 1
#  include <caf/actor_from_state.hpp>
#endif

namespace caf::io {
class abstract_broker;
} // namespace caf::io

namespace swactor::caf_compat {

inline void set_detached(caf::actor_config& config) {
  config.flags |= caf::abstract_actor::is_detached_flag;
}

/// Makes an actor as `spawn` would, but does not launch it, so that it can be
/// monitored before it runs any code beyond its constructor.
template <class Actor, class... Args>
caf::strong_actor_ptr construct_actor(caf::actor_system& system,
                                      caf::actor_config& config,
                                      Args&&... args) {
  return caf::make_actor<Actor, caf::strong_actor_ptr>(
    system.next_actor_id(), system.node(), &system, config,
    caf::detail::spawn_fwd<Args>(args)...);
}

// Only the versions whose `initialize` is known to do nothing more.
#if CAF_MAJOR_VERSION == 1 && CAF_MINOR_VERSION <= 2

/// Initialises as its base does. CAF 1 also demangles the actor's type there,
/// for a trace that is off by default, in some 3,000 instructions.
template <class Actor>
class untraced_actor final : public Actor {
public:
  using Actor::Actor;

  void initialize() override {
    this->setf(caf::abstract_actor::is_initialized_flag);
    if (auto first = this->make_behavior())
      this->become(std::move(first));
  }
};

template <class Actor>
inline constexpr bool is_builtin_actor =
  std::is_same_v<Actor, caf::event_based_actor>;

template <class State>
inline constexpr bool is_builtin_actor<caf::stateful_actor<State>> = true;

/// The class of an actor that is made from a function or a state.
template <class Actor>
using actor_class_t =
  std::conditional_t<is_builtin_actor<Actor>, untraced_actor<Actor>, Actor>;

#else

template <class Actor>
using actor_class_t = Actor;

#endif

/// How `spawn` converts an argument: a pointer to an actor becomes a handle.
template <class Arg>
using spawn_argument_t =
  decltype(caf::detail::spawn_fwd<Arg>(std::declval<Arg&>()));

template <class T, class... Args>
concept constructible_by_spawn =
  requires { ::new T(std::declval<spawn_argument_t<Args>>()...); };

/// CAF reads an actor's type from its function's signature, so there must be
/// just one.
template <class Function>
concept has_one_signature = std::is_function_v<std::remove_pointer_t<Function>>
                            || requires { &Function::operator(); };

/// CAF 0.17 reads the arguments of a function that has none through a null
/// pointer, at which an unoptimised build aborts. The result takes a `unit`.
template <has_one_signature Function>
auto add_unit_argument(Function function) {
  using actor = caf::infer_impl_from_fun_t<Function>;
  return [function = std::move(function)](actor* self, caf::unit_t) mutable {
    if constexpr (std::is_invocable_v<Function&, actor*>)
      return function(self);
    else
      return function();
  };
}

/// How to make an actor from what `spawn` takes as its first argument.
/// `accepts_arguments` gets the types that `make` would, and tells whether they
/// fit.
template <class Function>
struct spawn_traits {};

template <has_one_signature Function>
struct spawn_traits<Function> {
  using handle = caf::infer_handle_from_fun_t<Function>;
  using actor = caf::infer_impl_from_fun_t<Function>;

  template <class, class... Args>
  static constexpr bool accepts_arguments = std::disjunction_v<
    std::is_invocable<Function&, actor*, spawn_argument_t<Args>...>,
    std::is_invocable<Function&, spawn_argument_t<Args>...>,
    std::is_invocable<Function&, std::decay_t<spawn_argument_t<Args>>&...>>;

  template <class... Args>
  static caf::strong_actor_ptr make(caf::actor_system& system,
                                    caf::actor_config& config,
                                    Function function, Args&&... args) {
    if constexpr (CAF_MAJOR_VERSION == 0 && sizeof...(Args) == 0)
      set_initialiser(config, add_unit_argument(std::move(function)),
                      caf::unit);
    else
      set_initialiser(config, std::move(function), std::forward<Args>(args)...);
    return construct_actor<actor_class_t<actor>>(system, config);
  }

private:
  template <class Body, class... Args>
  static void set_initialiser(caf::actor_config& config, Body body,
                              Args&&... args) {
    config.init_fun = caf::detail::init_fun_factory<actor, Body>{}(
      std::move(body), std::forward<Args>(args)...);
  }
};

#if CAF_MAJOR_VERSION >= 1

template <class State>
struct spawn_traits<caf::actor_from_state_t<State>> {
  using source = caf::actor_from_state_t<State>;
  using handle = typename source::handle_type;
  using actor = caf::stateful_actor<State, typename source::base_type>;

  template <class, class... Args>
  static constexpr bool accepts_arguments =
    constructible_by_spawn<State, Args...> || requires(actor* self) {
      ::new State(self, std::declval<spawn_argument_t<Args>>()...);
    };

  template <class... Args>
  static caf::strong_actor_ptr make(caf::actor_system& system,
                                    caf::actor_config& config, source,
                                    Args&&... args) {
    return construct_actor<actor_class_t<actor>>(system, config,
                                                 std::forward<Args>(args)...);
  }
};

#endif

} // namespace swactor::caf_compat
