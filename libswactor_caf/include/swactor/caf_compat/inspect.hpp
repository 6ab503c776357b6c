#pragma once

// Makes the library's types serializable on CAF 0.17 and on CAF 1.

#include "swactor/errc.hpp"

#include <caf/config.hpp>
#include <caf/error.hpp>
#include <caf/sec.hpp>

#include <string>

#if CAF_MAJOR_VERSION < 1
#  include <caf/atom.hpp>
#  include <caf/meta/load_callback.hpp>
#endif

namespace swactor::caf_compat {

// Both are instantiated for `errc` and for the structs in `messages.hpp`.

template <class T>
std::string encode_value(const T& value);

/// Returns false if `bytes` is malformed.
template <class T>
bool decode_value(const std::string& bytes, T& value);

#if CAF_MAJOR_VERSION >= 1

template <class Inspector, class T>
bool inspect_encoded(Inspector& inspector, T& value) {
  auto get = [&value] { return encode_value(value); };
  auto set = [&value](const std::string& bytes) {
    return decode_value(bytes, value);
  };
  return inspector.apply(get, set);
}

#else

template <class Inspector, class T>
typename Inspector::result_type inspect_encoded(Inspector& inspector,
                                                T& value) {
  std::string bytes;
  if constexpr (Inspector::reads_state) {
    bytes = encode_value(value);
    return inspector(bytes);
  } else {
    return inspector(bytes, caf::meta::load_callback([&]() -> caf::error {
                       if (decode_value(bytes, value))
                         return {};
                       return caf::sec::invalid_argument;
                     }));
  }
}

#endif

} // namespace swactor::caf_compat

namespace swactor {

#if CAF_MAJOR_VERSION >= 1

template <class Inspector>
bool inspect(Inspector& inspector, errc& code) {
  if constexpr (!Inspector::is_loading)
    if (inspector.has_human_readable_format())
      return inspector.value(name_of(code));
  return caf_compat::inspect_encoded(inspector, code);
}

#else

inline caf::error make_error(errc code) {
  return {static_cast<uint8_t>(code), caf::atom("swactor")};
}

#endif

} // namespace swactor

#if CAF_MAJOR_VERSION >= 1
CAF_ERROR_CODE_ENUM(swactor::errc)
/// The return type of an `inspect` overload.
#  define SWACTOR_INSPECT_RESULT bool
#else
#  define SWACTOR_INSPECT_RESULT typename Inspector::result_type
#endif
