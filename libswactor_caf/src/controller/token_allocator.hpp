#pragma once

#include "controller/commit_queue.hpp"
#include "swactor/ids.hpp"

namespace swactor::controller {

/// Issues increasing fencing tokens, and owns the store key `tokens`. The key
/// is an upper bound on all issued tokens, so a later leader issues larger
/// ones.
class token_allocator {
public:
  explicit token_allocator(commit_queue& commits) : commits_(commits) {}

  /// @param min_token The coordinator's lower bound for new tokens.
  void restore(const store::contents& stored, fencing_token min_token);

  /// Returns the token that `allocate_token` issues next.
  fencing_token get_next_token() const noexcept {
    return next_token_;
  }

  fencing_token allocate_token();

private:
  commit_queue& commits_;
  fencing_token next_token_{};
  /// The stored bound.
  fencing_token token_limit_{};
};

} // namespace swactor::controller
