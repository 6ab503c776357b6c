#include "node/link_actor.hpp"

#include "node/tls_setup.hpp"

namespace swactor::node_impl {

link_actor::link_actor(caf::actor_config& config,
                       std::shared_ptr<node_context> context,
                       std::shared_ptr<net::dialer> dialer)
  : node_actor(config, std::move(context), worker::node_component::link),
    links_(*this, std::move(dialer)) {}

void link_actor::probe_middleman() {
  caf_compat::post_to_multiplexer(
    system(), [weak_context = std::weak_ptr{node}] {
      if (auto context = weak_context.lock())
        context->health.get_activity(worker::node_component::middleman)
          .record_progress();
    });
}

void link_actor::shut_down() {
  if (published_port_)
    caf_compat::close_accepted_connections(
      system(), std::exchange(published_port_, nullptr));
  links_.remove_all_peers();
  quit_actor();
}

caf::message_handler link_actor::get_extra_handlers() {
  caf::message_handler command_handler{
    [this](detail::command_atom, uint32_t version, std::string& bytes) {
      record_progress();
      auto* request = current_mailbox_element();
      caf_compat::send(
        request->sender, node->actors.get_handle<registry_inbox>(),
        caf::make_message(detail::command_atom_v, version, std::move(bytes)),
        nullptr, request->mid);
      return caf::delegated<std::string>{};
    },
  };
  return command_handler.or_else(links_.get_handlers());
}

void link_actor::on_packet(const std::string& sender_name, topic packet_topic,
                           const std::string& bytes, time_point) {
  if (packet_topic == topic::host)
    caf_compat::send(current_sender(), node->actors.get_handle<host_inbox>(),
                     caf::make_message(detail::packet_atom_v, sender_name,
                                       std::to_underlying(packet_topic),
                                       bytes));
}

time_point link_actor::advance_state(time_point now) {
  return std::min(links_.advance(now), close_plain_ports(now));
}

time_point link_actor::close_plain_ports(time_point now) {
  if (!node->config.tls || node->config.is_insecure())
    return never;
  if (now >= next_port_check_) {
    next_port_check_ = now + node->timers.get_tick_interval();
    caf_compat::close_plain_ports(system(), [context = node](uint16_t port) {
      context->log(log_level::error, "closed a port: {}",
                   format_plain_port_error(port));
    });
  }
  return next_port_check_;
}

} // namespace swactor::node_impl
