#include "runtime/ref_proxy.hpp"

#include "caf_compat/core.hpp"
#include "runtime/error.hpp"
#include "runtime/name_table.hpp"
#include "util/error.hpp"
#include "util/shared_string.hpp"

namespace swactor::runtime {

ref_proxy::ref_proxy(std::shared_ptr<const ref_services> services,
                     std::string name, const actor_interface& interface,
                     ref_options options)
  : services_(std::move(services)),
    name_(std::move(name)),
    interface_(interface),
    options_(options),
    unavailable_reason_(errc::unknown_name, "name {} is not registered",
                        quote(name_)) {}

caf_compat::handle ref_proxy::make_handle() {
  auto created = caf_compat::make_inline_actor(
    services_->system,
    [self = shared_from_this()](caf_compat::mailbox_element_ptr element,
                                caf_compat::execution_context* context) {
      self->handle_message(std::move(element), context);
    });
  self_ = caf::actor_cast<caf::weak_actor_ptr>(created);
  return created;
}

caf_compat::handle ref_proxy::get_handle() const {
  auto self = caf::actor_cast<handle>(self_);
  return self && !caf_compat::has_exited(self) ? std::move(self) : nullptr;
}

void ref_proxy::update_binding(const binding& value) {
  message_queue released;
  std::scoped_lock guard{mutex_};
  unavailable_reason_ = get_binding_error(name_, value, interface_);
  holds_messages_ =
    !is_inactive(value.state) && unavailable_reason_.code != errc::wrong_type;
  target_ = unavailable_reason_ ? nullptr : value.handle;
  // An instance that is stopping may still answer.
  if (value.state != child_state::stopping && remote_.get() != target_.get())
    fail_remote_requests();
  if (target_ && !remote_ && target_->node() != services_->system.node()) {
    remote_ = target_;
    remote_monitor_ = {
      value.handle,
      [self = weak_from_this(), instance = caf::weak_actor_ptr{remote_.get()}] {
        if (auto proxy = self.lock())
          proxy->on_remote_exit(instance.get());
      }};
  }
  if (queue_.empty() || (!target_ && holds_messages_))
    return;
  services_->expiry->remove_callback(queue_.front().deadline, self_->id());
  // The monitor of `remote_` can reset `target_` during this loop.
  while (!queue_.empty() && (target_ || !holds_messages_)) {
    released.splice(released.end(), queue_, queue_.begin());
    auto& element = released.back().element;
    if (target_)
      forward_message(std::move(element), nullptr);
    else
      drop_message(element, drop_cause::unavailable, unavailable_reason_);
  }
  schedule_expiry();
}

void ref_proxy::close(const caf::error& reason) {
  update_binding({.reason = util::shared_string{
                    reason ? describe(reason) : "its supervisor has stopped"}});
  if (auto self = get_handle())
    caf_compat::end_inline_actor(self, reason);
}

void ref_proxy::handle_message(caf_compat::mailbox_element_ptr element,
                               caf_compat::execution_context* context) {
  std::unique_lock guard{mutex_};
  if (target_ && caf_compat::has_exited(target_)) {
    target_ = nullptr;
    unavailable_reason_ =
      util::error{errc::unavailable, "{} has just exited", quote(name_)};
  }
  if (target_)
    return forward_message(std::move(element), context);
  if (!holds_messages_)
    return drop_message(element, drop_cause::unavailable, unavailable_reason_);
  if (options_.wait == duration::zero())
    return drop_message(element, drop_cause::timeout, unavailable_reason_);
  if (queue_.size() >= options_.capacity)
    return drop_message(element, drop_cause::queue_full,
                        util::error{errc::queue_full,
                                    "{}, and its ref holds {} messages already "
                                    "(ref_options::capacity)",
                                    unavailable_reason_.message,
                                    queue_.size()});
  auto deadline =
    expiry_timer::compute_deadline(boot_clock::now(), options_.wait);
  queue_.push_back(
    {std::move(element), deadline, caf::actor_cast<handle>(self_)});
  if (queue_.size() == 1)
    schedule_expiry();
  guard.unlock();
  services_->expiry->arm(deadline);
}

void ref_proxy::forward_message(caf_compat::mailbox_element_ptr element,
                                caf_compat::execution_context* context) {
  auto target = target_;
  if (!remote_) {
    if (element->mid.is_request())
      caf_compat::detect_broken_promise(services_->system, *element);
  } else if (element->sender) {
    services_->requests->track_message(*element, open_requests_, self_);
  }
  caf_compat::forward(target, std::move(element), context);
}

void ref_proxy::drop_message(const caf_compat::mailbox_element_ptr& element,
                             drop_cause cause, const util::error& error) {
  services_->drops->record_drop(cause, error.message);
  if (element->mid.is_request())
    caf_compat::send(nullptr, element->sender,
                     caf::make_message(to_caf_error(error)), nullptr,
                     element->mid.response_id());
}

void ref_proxy::schedule_expiry() {
  if (queue_.empty())
    return;
  services_->expiry->add_callback(queue_.front().deadline, self_->id(),
                                  [self = weak_from_this()](time_point now) {
                                    if (auto proxy = self.lock())
                                      proxy->expire_messages(now);
                                  });
}

void ref_proxy::expire_messages(time_point now) {
  message_queue expired;
  std::scoped_lock guard{mutex_};
  while (!queue_.empty() && queue_.front().deadline <= now) {
    expired.splice(expired.end(), queue_, queue_.begin());
    drop_message(expired.back().element, drop_cause::timeout,
                 unavailable_reason_);
  }
  schedule_expiry();
}

void ref_proxy::on_remote_exit(const caf::actor_control_block* instance) {
  std::scoped_lock guard{mutex_};
  // Handles from before and after a reconnection compare equal; pointers do
  // not.
  if (remote_.get() != instance)
    return;
  if (std::exchange(target_, nullptr))
    unavailable_reason_ = util::error{
      errc::unavailable, "{} has just exited, or its node is unreachable",
      quote(name_)};
  fail_remote_requests();
}

void ref_proxy::fail_remote_requests() {
  if (!std::exchange(remote_, nullptr))
    return;
  remote_monitor_ = {};
  services_->requests->fail_requests(
    open_requests_,
    to_caf_error(util::error{errc::unavailable,
                             "{} exited or became unreachable before it "
                             "responded; it may have handled the request",
                             quote(name_)}));
}

} // namespace swactor::runtime
