#include "swactor/caf_compat/inspect.hpp"

#include "swactor/name_info.hpp"
#include "swactor/status.hpp"
#include "util/codec.hpp"

namespace swactor::caf_compat {

template <class T>
std::string encode_value(const T& value) {
  return util::encode(value);
}

template <class T>
bool decode_value(const std::string& bytes, T& value) {
  try {
    value = util::decode<T>(bytes);
    return true;
  } catch (const util::error_exception&) {
    return false;
  }
}

template std::string encode_value(const errc&);
template bool decode_value(const std::string&, errc&);
template std::string encode_value(const event&);
template bool decode_value(const std::string&, event&);
template std::string encode_value(const name_change&);
template bool decode_value(const std::string&, name_change&);
template std::string encode_value(const name_info&);
template bool decode_value(const std::string&, name_info&);
template std::string encode_value(const name_list&);
template bool decode_value(const std::string&, name_list&);
template std::string encode_value(const tree_status&);
template bool decode_value(const std::string&, tree_status&);

} // namespace swactor::caf_compat
