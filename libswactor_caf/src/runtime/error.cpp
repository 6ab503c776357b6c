#include "runtime/error.hpp"

#include "caf_compat/core.hpp"
#include "util/error.hpp"

#include <format>

namespace swactor {

std::string describe(const caf::error& error) {
  if (!error)
    return "normal";
  const auto& context = error.context();
  auto code = caf_compat::get_errc(error);
  bool has_text = context.match_elements<std::string>();
  if (code != errc::none && has_text)
    return context.get_as<std::string>(0);
  auto name = code != errc::none ? std::string{name_of(code)}
                                 : caf_compat::get_code_name(error);
  if (context.empty())
    return name;
  return std::format("{}: {}", name,
                     has_text ? context.get_as<std::string>(0)
                              : caf::to_string(context));
}

caf::error runtime::to_caf_error(const util::error& cause) {
  return cause ? caf_compat::make_error(cause.code, cause.message)
               : caf::error{};
}

util::error runtime::from_caf_error(const caf::error& error,
                                    errc default_code) {
  if (!error)
    return {};
  auto code = caf_compat::get_errc(error);
  return util::error{code == errc::none ? default_code : code, describe(error)};
}

} // namespace swactor
