#include "controller/token_allocator.hpp"

#include "util/assert.hpp"
#include "util/ids.hpp"

#include <algorithm>
#include <utility>

namespace swactor::controller {

namespace {

/// How many tokens one write reserves, so that most restarts need no write.
constexpr uint64_t token_range_size = 1 << 16;

} // namespace

void token_allocator::restore(const store::contents& stored,
                              fencing_token min_token) {
  // Tokens never decrease, so this must precede the first allocation.
  SWACTOR_ASSERT(next_token_ == fencing_token{});
  next_token_ = std::max({stored.token_limit, min_token, fencing_token{1}});
  token_limit_ = next_token_;
}

fencing_token token_allocator::allocate_token() {
  auto unused_count =
    std::to_underlying(token_limit_) - std::to_underlying(next_token_);
  SWACTOR_ASSERT(unused_count < token_range_size);
  if (unused_count == 0) {
    token_limit_ =
      fencing_token{std::to_underlying(token_limit_) + token_range_size};
    commits_.stage_change(store::set_token_limit(token_limit_));
  }
  return std::exchange(next_token_, util::get_successor(next_token_));
}

} // namespace swactor::controller
