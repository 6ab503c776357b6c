#pragma once

#include "swactor/actor_interface.hpp"
#include "swactor/name_info.hpp"

#include <caf/actor_cast.hpp>
#include <caf/expected.hpp>

namespace swactor::runtime {
class name_table;
} // namespace swactor::runtime

namespace swactor::detail {

/// Returns the instance that has `name`, or sets `error` and returns null.
caf::strong_actor_ptr find_instance(runtime::name_table& names,
                                    std::string_view name,
                                    const actor_interface& expected,
                                    caf::error& error);

caf::expected<caf::strong_actor_ptr> get_ref(runtime::name_table& names,
                                             std::string_view name,
                                             const actor_interface& expected,
                                             ref_options options);

template <class Handle>
caf::expected<Handle> find_typed_instance(runtime::name_table& names,
                                          std::string_view name) {
  caf::error error;
  if (auto found =
        find_instance(names, name, get_actor_interface<Handle>(), error))
    return caf::actor_cast<Handle>(std::move(found));
  return error;
}

template <class Handle>
caf::expected<Handle> get_typed_ref(runtime::name_table& names,
                                    std::string_view name,
                                    ref_options options) {
  auto found = get_ref(names, name, get_actor_interface<Handle>(), options);
  if (!found)
    return std::move(found.error());
  return caf::actor_cast<Handle>(std::move(*found));
}

} // namespace swactor::detail
