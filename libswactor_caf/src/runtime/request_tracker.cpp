#include "runtime/request_tracker.hpp"

#include "caf_compat/core.hpp"

#include <ranges>

namespace swactor::runtime {

namespace {

uint64_t get_request_id(caf::message_id id) {
  return id.request_id().integer_value();
}

} // namespace

void request_tracker::track_message(caf::mailbox_element& element,
                                    request_list& requests,
                                    const caf::weak_actor_ptr& owner) {
  std::array<handle, 2> released_owners;
  std::unique_lock guard{mutex_};
  if (is_closed_)
    return;
  auto [entry, is_new] = senders_.try_emplace(element.sender.get());
  auto& state = entry->second;
  if (is_new) {
    state.sender = element.sender;
    state.reply_proxy = make_reply_proxy(element.sender);
  }
  if (element.mid.is_request()) {
    open_request request{entry->first, element.mid.response_id()};
    // A sender that is no CAF actor may use one request id repeatedly.
    released_owners[0] = remove_request(request);
    if (requests.size() == max_open_requests)
      released_owners[1] = remove_request(requests.front());
    state.positions.emplace(
      get_request_id(element.mid),
      request_position{&requests, requests.insert(requests.end(), request),
                       caf::actor_cast<handle>(owner)});
  }
  auto sender = std::exchange(element.sender, state.reply_proxy);
  // The monitor fires at once if the sender has exited.
  guard.unlock();
  if (is_new)
    sender->get()->attach_functor(
      [self = weak_from_this(), key = sender.get()](const caf::error& reason) {
        if (auto tracker = self.lock())
          tracker->remove_sender(key, reason);
      });
}

void request_tracker::fail_requests(request_list& requests,
                                    const caf::error& reason) {
  struct failed_request {
    handle sender;
    caf::message_id response_id;
    handle owner;
  };
  std::vector<failed_request> failed;
  std::unique_lock guard{mutex_};
  while (!requests.empty()) {
    auto request = requests.front();
    failed.push_back({senders_.at(request.sender).sender, request.response_id,
                      remove_request(request)});
  }
  guard.unlock();
  for (const auto& request : failed)
    caf_compat::send(nullptr, request.sender, caf::make_message(reason),
                     nullptr, request.response_id);
}

void request_tracker::close(const caf::error& reason) {
  std::unique_lock guard{mutex_};
  is_closed_ = true;
  std::vector senders{std::from_range, std::views::keys(senders_)};
  guard.unlock();
  for (const auto* sender : senders)
    remove_sender(sender, reason);
}

caf_compat::handle request_tracker::make_reply_proxy(const handle& sender) {
  auto forward_reply = [self = weak_from_this(),
                        sender](caf_compat::mailbox_element_ptr reply,
                                caf_compat::execution_context* context) {
    if (auto tracker = self.lock(); tracker && reply->mid.is_response()) {
      handle released_owner;
      std::scoped_lock guard{tracker->mutex_};
      released_owner = tracker->remove_request({sender.get(), reply->mid});
    }
    caf_compat::forward(sender, std::move(reply), context);
  };
  return caf_compat::make_inline_actor(system_, std::move(forward_reply));
}

void request_tracker::remove_sender(const caf::actor_control_block* sender,
                                    const caf::error& reason) {
  std::unique_lock guard{mutex_};
  auto entry = senders_.extract(sender);
  if (!entry)
    return;
  for (auto& position : std::views::values(entry.mapped().positions))
    position.requests->erase(position.iterator);
  guard.unlock();
  caf_compat::end_inline_actor(entry.mapped().reply_proxy, reason);
}

caf_compat::handle request_tracker::remove_request(open_request request) {
  auto sender = senders_.find(request.sender);
  if (sender == senders_.end())
    return nullptr;
  auto entry =
    sender->second.positions.extract(get_request_id(request.response_id));
  if (!entry)
    return nullptr;
  auto& position = entry.mapped();
  position.requests->erase(position.iterator);
  return std::move(position.owner);
}

} // namespace swactor::runtime
