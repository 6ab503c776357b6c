#include "caf_compat/actor_lifecycle.hpp"

#if CAF_MAJOR_VERSION >= 1
#  include <caf/detail/default_mailbox.hpp>
#  include <caf/detail/mailbox_factory.hpp>
#endif

#include <atomic>

namespace swactor::caf_compat {

#if CAF_MAJOR_VERSION >= 1

namespace {

using caf::detail::default_mailbox;

/// The default mailbox of CAF 1 fetches new messages only after it has handed
/// out all that it fetched before, so a kill or a probe would wait behind a
/// backlog. This mailbox also fetches after each urgent message.
class priority_mailbox final : public default_mailbox {
public:
  caf::intrusive::inbox_result push_back(mailbox_element_ptr element) override {
    bool is_urgent = element->mid.is_urgent_message();
    auto result = default_mailbox::push_back(std::move(element));
    if (is_urgent)
      has_urgent_message_ = true;
    return result;
  }

  mailbox_element_ptr pop_front() override {
    // `size` fetches the new messages.
    if (has_urgent_message_ && has_urgent_message_.exchange(false))
      size();
    return default_mailbox::pop_front();
  }

private:
  std::atomic<bool> has_urgent_message_ = false;
};

/// Each mailbox is reference-counted, and its actor releases it.
class priority_mailbox_factory final : public caf::detail::mailbox_factory {
public:
  caf::abstract_mailbox* make(caf::scheduled_actor*) override {
    return new priority_mailbox;
  }

  caf::abstract_mailbox* make(caf::blocking_actor*) override {
    return new default_mailbox;
  }
};

} // namespace

void use_priority_mailbox(caf::actor_config& config) {
  // The factory is never destroyed, since a tree may outlive `main`.
  static auto* const factory = new priority_mailbox_factory;
  config.mbox_factory = factory;
}

#else

void use_priority_mailbox(caf::actor_config&) {
  // CAF 0.17 fetches new messages after every few that it handles.
}

#endif

} // namespace swactor::caf_compat
