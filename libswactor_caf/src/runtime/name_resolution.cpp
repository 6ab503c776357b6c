#include "swactor/detail/name_resolution.hpp"

#include "runtime/name_table.hpp"

namespace swactor::detail {

caf::strong_actor_ptr find_instance(runtime::name_table& names,
                                    std::string_view name,
                                    const actor_interface& expected,
                                    caf::error& error) {
  return names.find(name, expected, error);
}

caf::expected<caf::strong_actor_ptr> get_ref(runtime::name_table& names,
                                             std::string_view name,
                                             const actor_interface& expected,
                                             ref_options options) {
  return names.get_ref(name, expected, options, true);
}

} // namespace swactor::detail
