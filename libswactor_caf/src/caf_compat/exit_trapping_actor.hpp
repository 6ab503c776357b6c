#pragma once

#include "caf_compat/core.hpp"

namespace swactor::caf_compat {

/// An actor that no message terminates: not an error, an unexpected message, an
/// exit message or a kill. It exits only by calling `quit`.
class exit_trapping_actor : public caf::event_based_actor {
public:
  using caf::event_based_actor::event_based_actor;

#if CAF_MAJOR_VERSION >= 1
  using enqueue_result = bool;
#else
  using enqueue_result = void;
  using caf::event_based_actor::enqueue;
#endif

  // On CAF 1, a base class hides the unqualified name `execution_context`.
  enqueue_result enqueue(mailbox_element_ptr element,
                         caf_compat::execution_context* context) override;

  caf::behavior make_behavior() final;

  resume_result resume(caf_compat::execution_context* context,
                       size_t max_throughput) final;

  /// Returns the exit-trapping actor that the calling thread runs, or null.
  static const exit_trapping_actor* get_current() noexcept;

protected:
  virtual caf::message_handler make_handlers() = 0;

  /// Handles every exit message whose reason is not `normal`.
  virtual void on_exit_request(const caf::error& reason) = 0;

  /// Only the thread that runs this actor may call this.
  bool has_pending_messages() {
    return !mailbox().empty();
  }
};

} // namespace swactor::caf_compat
