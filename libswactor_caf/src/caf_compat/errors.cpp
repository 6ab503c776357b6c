#include "caf_compat/errors.hpp"

#include "swactor/messages.hpp"

#include <caf/all.hpp>

#include <format>
#include <mutex>

namespace swactor::caf_compat {

#if CAF_MAJOR_VERSION >= 1

namespace {

void register_meta_objects() {
  static std::once_flag once;
  std::call_once(once, [] {
    caf::core::init_global_meta_objects();
    caf::init_global_meta_objects<caf::id_block::swactor>();
  });
}

} // namespace

void register_types(caf::actor_system_config&) {
  register_meta_objects();
}

caf::error make_error(errc code, std::string text) {
  // An error can precede `init`, and CAF crashes if its types are not
  // registered.
  register_meta_objects();
  return caf::make_error(code, std::move(text));
}

errc get_errc(const caf::error& error) {
  return error && error.category() == caf::type_id_v<errc>
           ? static_cast<errc>(error.code())
           : errc::none;
}

std::string get_code_name(const caf::error& error) {
  std::string name;
  auto code = error.code();
  caf::detail::global_meta_object(error.category()).stringify(name, &code);
  std::erase(name, '"');
  return name.substr(name.rfind(':') + 1);
}

#else

void register_types(caf::actor_system_config& config) {
  config.add_message_type<tree_status>("swactor::tree_status")
    .add_message_type<event>("swactor::event")
    .add_message_type<name_info>("swactor::name_info")
    .add_message_type<name_list>("swactor::name_list")
    .add_message_type<name_change>("swactor::name_change")
    .add_error_category(caf::atom("swactor"), [](uint8_t code, caf::atom_value,
                                                 const caf::message& context) {
      return std::format("{}{}", name_of(static_cast<errc>(code)),
                         caf::to_string(context));
    });
}

caf::error make_error(errc code, std::string text) {
  return {static_cast<uint8_t>(code), caf::atom("swactor"),
          caf::make_message(std::move(text))};
}

errc get_errc(const caf::error& error) {
  return error && error.category() == caf::atom("swactor")
           ? static_cast<errc>(error.code())
           : errc::none;
}

std::string get_code_name(const caf::error& error) {
  if (error.category() == caf::atom("system"))
    return caf::to_string(static_cast<caf::sec>(error.code()));
  if (error.category() == caf::atom("exit"))
    return caf::to_string(static_cast<caf::exit_reason>(error.code()));
  return std::format("{} {}", caf::to_string(error.category()),
                     int{error.code()});
}

#endif

bool is_receiver_down(const caf::error& error) {
#if CAF_MAJOR_VERSION >= 1
  if (error == caf::sec::broken_promise
      || error == caf::exit_reason::remote_link_unreachable)
    return true;
#endif
  return error == caf::sec::request_receiver_down;
}

} // namespace swactor::caf_compat
