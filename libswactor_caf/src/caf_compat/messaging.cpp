#include "caf_compat/messaging.hpp"

#include "caf_compat/errors.hpp"
#include "caf_compat/monitors.hpp"

#include <caf/actor_proxy.hpp>
#include <caf/all.hpp>

#include <condition_variable>
#include <format>
#include <mutex>
#include <optional>

namespace swactor::caf_compat {

namespace {

class inline_actor : public caf::actor_proxy {
public:
  inline_actor(caf::actor_config& config, message_sink sink)
    : actor_proxy(config), sink_(std::move(sink)) {}

  const char* name() const override {
    return "swactor.inline";
  }

  void kill_proxy(execution_context* context, caf::error reason) override {
    cleanup(std::move(reason), context);
  }

#if CAF_MAJOR_VERSION >= 1
  bool enqueue(mailbox_element_ptr element,
               execution_context* context) override {
    sink_(std::move(element), context);
    return true;
  }

  /// CAF calls this when the last handle is gone, and then allows weak handles
  /// to be locked again while it ends the actor.
  void force_close_mailbox() override {
    setf(is_exiting_flag);
  }
#else
  using actor_proxy::enqueue;

  void enqueue(mailbox_element_ptr element,
               execution_context* context) override {
    sink_(std::move(element), context);
  }

  void on_destroy() override {
    cleanup(caf::exit_reason::unreachable, nullptr);
  }
#endif

private:
  message_sink sink_;
};

} // namespace

#if CAF_MAJOR_VERSION >= 1

mailbox_element_ptr make_mailbox_element(handle sender, caf::message_id id,
                                         caf::message content) {
  return caf::make_mailbox_element(std::move(sender), id, std::move(content));
}

caf::message take_content(caf::mailbox_element& element) {
  return std::move(element.payload);
}

void detect_broken_promise(caf::actor_system&, caf::mailbox_element&) {
  // CAF 1 responds with `broken_promise` for a dropped promise.
}

#else

namespace {

/// The last stage of a request: forwards the reply to the requester. The
/// response promise keeps the proxy alive, so a proxy that is destroyed without
/// a reply indicates a broken promise. Each request has its own proxy, which
/// therefore derives from the smallest actor base class.
class reply_proxy final : public caf::abstract_actor {
public:
  reply_proxy(caf::actor_config& config, const caf::mailbox_element& request)
    : abstract_actor(config),
      requester_(request.sender),
      response_id_(request.mid.response_id()) {}

  using abstract_actor::enqueue;

  void enqueue(mailbox_element_ptr reply, execution_context* context) override {
    std::unique_lock guard{mtx_};
    auto requester = std::move(requester_);
    auto monitors = std::move(monitors_);
    guard.unlock();
    if (!requester)
      return;
    reply->sender = nullptr;
    reply->mid = response_id_;
    requester->enqueue(std::move(reply), context);
    for (auto* monitor = monitors.get(); monitor != nullptr;
         monitor = monitor->next.get())
      monitor->actor_exited({}, context);
  }

  void on_destroy() override {
    if (requester_)
      send(nullptr, requester_,
           caf::make_message(
             make_error(errc::unavailable, "the receiver dropped the request")),
           nullptr, response_id_);
  }

  /// If the request is forwarded to another node, CAF's registry and broker
  /// keep the proxy until their monitors fire.
  void attach(caf::attachable_ptr monitor) override {
    std::unique_lock guard{mtx_};
    if (requester_) {
      monitor->next = std::move(monitors_);
      monitors_ = std::move(monitor);
      return;
    }
    guard.unlock();
    monitor->actor_exited({}, nullptr);
  }

  size_t detach(const caf::attachable::token&) override {
    return 0;
  }

  void add_link(abstract_actor*) override {}
  void remove_link(abstract_actor*) override {}

  bool add_backlink(abstract_actor*) override {
    return false;
  }

  bool remove_backlink(abstract_actor*) override {
    return false;
  }

private:
  handle requester_;
  caf::message_id response_id_;
  caf::attachable_ptr monitors_;
};

} // namespace

mailbox_element_ptr make_mailbox_element(handle sender, caf::message_id id,
                                         caf::message content) {
  return caf::make_mailbox_element(std::move(sender), id, {},
                                   std::move(content));
}

caf::message take_content(caf::mailbox_element& element) {
  return element.move_content_to_message();
}

void detect_broken_promise(caf::actor_system& system,
                           caf::mailbox_element& request) {
  caf::actor_config config;
  request.stages.insert(
    request.stages.begin(),
    caf::make_actor<reply_proxy, handle>(system.next_actor_id(), system.node(),
                                         &system, config, request));
}

#endif

void send(handle sender, const handle& receiver, caf::message content,
          execution_context* context, caf::message_id id) {
  if (receiver)
    receiver->get()->enqueue(caf_compat::make_mailbox_element(
                               std::move(sender), id, std::move(content)),
                             context);
}

caf::expected<caf::message> request_blocking(caf::actor_system& system,
                                             const handle& receiver,
                                             duration timeout,
                                             caf::message content) {
  struct reply_slot {
    std::mutex mutex;
    std::condition_variable reply_arrived;
    std::optional<caf::message> reply;
  };
  auto slot = std::make_shared<reply_slot>();
  auto requester = make_inline_actor(
    system, [slot](mailbox_element_ptr reply, execution_context*) {
      if (!reply->mid.is_response())
        return;
      std::scoped_lock guard{slot->mutex};
      if (!slot->reply)
        slot->reply = take_content(*reply);
      slot->reply_arrived.notify_one();
    });
  send(requester, receiver, std::move(content), nullptr,
       caf::make_message_id(1));
  std::unique_lock guard{slot->mutex};
  bool has_reply = slot->reply_arrived.wait_for(
    guard, clamp_timeout(timeout), [&slot] { return slot->reply.has_value(); });
  auto reply = has_reply ? std::move(*slot->reply) : caf::message{};
  guard.unlock();
  end_inline_actor(requester, {});
  if (!has_reply)
    return make_error(errc::timeout, std::format("no answer within {}",
                                                 swactor::to_string(timeout)));
  if (reply.match_elements<caf::error>() && reply.get_as<caf::error>(0))
    return reply.get_as<caf::error>(0);
  return reply;
}

caf::message make_info_request() {
  return caf::make_message(caf::sys_atom_v, caf::get_atom_v,
                           std::string{"info"});
}

timer send_after(caf::actor_system& system, duration delay, handle receiver,
                 caf::message content) {
  auto& clock = system.clock();
  auto deadline = clock.now() + clamp_timeout(delay);
  auto element = caf_compat::make_mailbox_element(
    nullptr, caf::make_message_id(), std::move(content));
#if CAF_MAJOR_VERSION >= 1
  return clock.schedule_message(deadline, std::move(receiver),
                                std::move(element));
#else
  clock.schedule_message(deadline, std::move(receiver), std::move(element));
  return {};
#endif
}

void call_after(caf::actor_system& system, duration delay,
                std::function<void()> action) {
  auto sink = [action = std::move(action)](mailbox_element_ptr,
                                           execution_context*) { action(); };
  send_after(system, delay, make_inline_actor(system, std::move(sink)), {});
}

handle make_inline_actor(caf::actor_system& system, message_sink sink) {
  caf::actor_config config;
  return caf::make_actor<inline_actor, handle>(
    system.next_actor_id(), system.node(), &system, config, std::move(sink));
}

void end_inline_actor(const handle& actor, caf::error reason) {
  static_cast<inline_actor*>(actor->get())
    ->kill_proxy(nullptr, std::move(reason));
}

} // namespace swactor::caf_compat
