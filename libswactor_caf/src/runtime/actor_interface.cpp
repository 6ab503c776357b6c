#include "swactor/actor_interface.hpp"

#include <algorithm>
#include <string_view>

namespace swactor {

actor_interface
detail::hash_signatures(std::initializer_list<const char*> names) {
  actor_interface hashes;
  for (std::string_view name : names) {
    // FNV-1a, since std::hash may differ from one build to the next.
    uint64_t hash = 0xCBF29CE484222325;
    for (unsigned char byte : name)
      hash = (hash ^ byte) * 0x100000001B3;
    hashes.push_back(hash);
  }
  std::ranges::sort(hashes);
  return hashes;
}

bool detail::includes_interface(const actor_interface& provided,
                                const actor_interface& expected) {
  return std::ranges::includes(provided, expected);
}

} // namespace swactor
