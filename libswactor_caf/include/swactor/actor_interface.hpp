#pragma once

#include <caf/actor_cast.hpp>
#include <caf/actor_control_block.hpp>
#include <caf/infer_handle.hpp>

#include <cstdint>
#include <initializer_list>
#include <typeinfo>
#include <vector>

namespace swactor {

/// The messages that a typed handle accepts, as sorted hashes that are the same
/// on every node. It is empty for `caf::actor`.
using actor_interface = std::vector<uint64_t>;

/// `caf::actor` or a `caf::typed_actor`, as opposed to an actor's class.
template <class T>
concept actor_handle =
  caf::is_handle<T>::value && !std::is_same_v<T, caf::strong_actor_ptr>;

namespace detail {

actor_interface hash_signatures(std::initializer_list<const char*> names);

template <class Signatures>
struct signature_hashes {
  static actor_interface make() {
    return {};
  }
};

template <template <class...> class List, class... Signatures>
struct signature_hashes<List<Signatures...>> {
  static actor_interface make() {
    return hash_signatures({typeid(Signatures*).name()...});
  }
};

template <class Handle>
const actor_interface& get_actor_interface() {
  static const auto hashes =
    detail::signature_hashes<typename Handle::signatures>::make();
  return hashes;
}

/// Tells whether an actor with the interface `offered` satisfies a handle that
/// needs `expected`.
bool includes_interface(const actor_interface& offered,
                        const actor_interface& expected);

} // namespace detail

/// A type-erased handle, with the interface of its original type.
struct any_actor {
  any_actor() = default;

  template <class Handle>
  explicit any_actor(const Handle& typed)
    : handle(caf::actor_cast<caf::strong_actor_ptr>(typed)),
      accepts(&detail::get_actor_interface<Handle>()) {}

  caf::strong_actor_ptr handle;
  const actor_interface* accepts = nullptr;
};

} // namespace swactor
