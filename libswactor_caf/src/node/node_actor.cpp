#include "node/node_actor.hpp"

#include "node/link_inbox.hpp"
#include "runtime/error.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <pthread.h>

namespace swactor::node_impl {

namespace {

/// CAF's request ids start at 1, since 0 marks an asynchronous message.
constexpr uint64_t first_caf_request_id = 1;

caf::error make_peer_lost_error(const std::string& peer_name) {
  return runtime::to_caf_error(util::error{
    errc::unavailable,
    "node {} was lost before it responded; the command may have taken effect",
    quote(peer_name)});
}

} // namespace

node_actor::remote_endpoint
node_actor::get_sender_endpoint(const std::string& node_name) {
  auto peer = node->peers.find(node_name);
  return {peer ? std::move(peer->member) : coordination::member{},
          current_sender()};
}

void node_actor::send_packet(const handle& receiver, topic packet_topic,
                             std::string bytes) {
  send_message(receiver, caf::make_message(
                           detail::packet_atom_v, node->self.name,
                           std::to_underlying(packet_topic), std::move(bytes)));
}

void node_actor::send_packet(remote_endpoint& receiver, topic packet_topic,
                             std::string bytes) {
  if (receiver.actor && caf_compat::has_exited(receiver.actor)) {
    auto peer = node->peers.find(receiver.member.name);
    if (!peer || peer->member.incarnation != receiver.member.incarnation)
      return;
    receiver.actor = caf_compat::make_handle(system(), peer->link->node(),
                                             receiver.actor->id());
  }
  send_packet(receiver.actor, packet_topic, std::move(bytes));
}

void node_actor::send_request(const handle& receiver, caf::message content,
                              duration timeout, response_handler on_response,
                              std::string peer_name) {
  if (!requester_)
    requester_ = caf_compat::make_inline_actor(
      system(),
      [this, owner = address()](caf_compat::mailbox_element_ptr element,
                                caf_compat::execution_context*) {
        if (!element->mid.is_response())
          return;
        auto id =
          element->mid.request_id().integer_value() - first_caf_request_id;
        post(caf::actor_cast<handle>(owner),
             [this, id, response = caf_compat::take_content(*element)] {
               complete_request(id, response);
             });
      });
  auto id =
    requests_.insert({std::move(on_response), timeout, std::move(peer_name)},
                     util::add_saturating(boot_clock::now(), timeout));
  caf_compat::send(requester_, receiver, std::move(content), nullptr,
                   caf::make_message_id(first_caf_request_id + id));
}

void node_actor::complete_request(uint64_t id,
                                  caf::expected<caf::message> response) {
  auto request = requests_.take(id);
  if (!request)
    return;
  if (response && response->match_elements<caf::error>())
    response = caf::error{response->get_as<caf::error>(0)};
  // A node's actors end before its links do.
  if (!response && !request->peer_name.empty()
      && caf_compat::is_receiver_down(response.error()))
    response = make_peer_lost_error(request->peer_name);
  request->on_response(std::move(response));
}

void node_actor::fail_requests_to(const std::string& peer_name) {
  auto uses_link = [&peer_name](const pending_request& request) {
    return request.peer_name == peer_name;
  };
  for (const auto& request : requests_.take_if(uses_link))
    request.on_response(make_peer_lost_error(request.peer_name));
}

void node_actor::quit_actor() {
  has_quit_ = true;
  for (const auto& request : requests_.take_all())
    request.on_response(runtime::to_caf_error(
      util::error{errc::not_running, "the node has stopped"}));
  if (requester_)
    caf_compat::end_inline_actor(std::exchange(requester_, nullptr), {});
  finish();
}

caf::message_handler node_actor::get_handlers() {
  constexpr size_t max_thread_name_size = 15;
  pthread_setname_np(
    pthread_self(),
    std::string{util::truncate_utf8(name(), max_thread_name_size)}.c_str());
  caf::message_handler packet_handler{
    [this](detail::packet_atom, const std::string& sender_name,
           uint8_t packet_topic, const std::string& bytes) {
      record_progress();
      if (!node->peers.has_actor(sender_name, current_sender()))
        return;
      try {
        on_packet(sender_name, topic{packet_topic}, bytes, boot_clock::now());
      } catch (const util::error_exception& cause) {
        node->log(log_level::warning, "dropped a message from {}: {}",
                  quote(sender_name), cause.what());
      }
      schedule_advance();
    },
  };
  return packet_handler.or_else(get_extra_handlers());
}

time_point node_actor::advance(time_point now) {
  while (auto request = requests_.take_expired(now))
    request->on_response(
      runtime::to_caf_error(util::error{errc::timeout, "no answer within {}",
                                        swactor::to_string(request->timeout)}));
  // `advance_state` may add requests, so it runs first.
  auto deadline = has_quit_ ? never : advance_state(now);
  return std::min(deadline, requests_.get_next_deadline());
}

handle find_local_host(const handle& link) try {
  if (!link || dynamic_cast<link_inbox*>(link->get()) == nullptr)
    return nullptr;
  return static_cast<node_actor*>(link->get())
    ->node->actors.get_handle<host_inbox>();
} catch (...) {
  return nullptr; // An exception would end CAF's spawn server permanently.
}

} // namespace swactor::node_impl
