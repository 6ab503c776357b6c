#pragma once

namespace swactor::util {

/// Combines lambdas into one visitor for `std::visit`.
template <class... Cases>
struct overloaded : Cases... {
  using Cases::operator()...;
};

} // namespace swactor::util
