#pragma once

// The errors of a refused claim.

#include "swactor/status.hpp"
#include "util/error.hpp"

namespace swactor::protocol {

inline util::error make_name_taken_error(const child_status& holder) {
  return util::error{errc::name_taken, "{} is taken by an actor on node {}",
                     quote(holder.name), quote(holder.node)};
}

inline util::error make_supervised_name_error(std::string_view name) {
  return util::error{
    errc::name_taken,
    "{} belongs to a supervised child, until that child is removed",
    quote(name)};
}

} // namespace swactor::protocol
