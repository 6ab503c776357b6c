#include "node/coordination_service.hpp"

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "node/actor_startup.hpp"
#include "node/link_inbox.hpp"
#include "node/node_access_control.hpp"
#include "util/error.hpp"

#include <pthread.h>

#include <future>

namespace swactor::node_impl {

coordination_service::coordination_service(std::shared_ptr<node_context> node)
  : node_(std::move(node)),
    effects_(*node_, *this),
    lifecycle_(effects_, node_->lease,
               {node_->self.name, node_->timers, node_->config.drain_deadline,
                node_->is_single_node()}),
    backend_(coordinator_backend::make(make_backend_dependencies())) {
  auto timeout =
    std::max<duration>(node_->timers.lease / 3, std::chrono::seconds{1});
  auto cluster = node_->config.cluster.value_or(cluster_config{});
  handshake_server_.emplace(node_->env->system, node_->env->log);
  dialer_ = std::make_shared<net::dialer>(*handshake_server_, timeout);
  peers_.emplace(static_cast<listener&>(*this),
                 net::peer_manager::settings{node_->self, cluster.name,
                                             cluster.voters, node_->timers,
                                             timeout},
                 boot_clock::now());
  was_member_ = !backend_->get_coordinator().get_cluster_identity().empty();
  node_->coordination_receiver = this;
}

coordination_service::~coordination_service() {
  if (thread_.joinable())
    thread_.join();
  close();
  node_->coordination_tasks.close();
}

coordinator_backend::dependencies
coordination_service::make_backend_dependencies() {
  return {
    .config = node_->config,
    .self = node_->self,
    .timers = node_->timers,
    .observer = lifecycle_,
    .send =
      [this](const std::string& receiver_name, const std::string& bytes) {
        peers_->send(receiver_name, bytes);
      },
    .add_peer_address =
      [this](const address& peer_address) {
        peers_->add_address(peer_address, boot_clock::now());
      },
    .post =
      [this](std::function<void()> task) {
        node_->coordination_tasks.post([this, task = std::move(task)] {
          if (lifecycle_.get_coordinator() != nullptr)
            task();
        });
      },
  };
}

void coordination_service::start(net::tcp_socket listener) {
  // The thread is created first and waits, so that only a spawn can fail later.
  std::promise<bool> actors_started;
  thread_ =
    std::jthread{[this, start_result = actors_started.get_future()]() mutable {
      if (start_result.get())
        run();
    }};
  try {
    start_actors(node_, dialer_);
  } catch (...) {
    actors_started.set_value(false);
    stop_actors(*node_);
    throw;
  }
  auto on_accepted = [this](std::shared_ptr<net::connection> client) {
    node_->coordination_tasks.post([this, client = std::move(client)] {
      if (peers_)
        peers_->on_accepted(client, boot_clock::now());
    });
  };
  auto published_port = handshake_server_->listen(
    std::move(listener), node_->actors.get_handle<link_inbox>(), {},
    caf_compat::liveness_monitor::library, on_accepted);
  node_->post(&link_inbox::set_published_port, std::move(published_port));
  actors_started.set_value(true);
}

void coordination_service::run() {
  pthread_setname_np(pthread_self(), "swactor.coord");
  lifecycle_.start(backend_->get_coordinator(), boot_clock::now());
  while (!lifecycle_.is_finished()) {
    try {
      run_once();
    } catch (...) {
      // The coordinator's state is unknown now, but the lease is still
      // enforced.
      lifecycle_.on_failure(
        util::error{errc::not_running, "the node's coordination has failed: {}",
                    util::get_current_exception_message()});
    }
  }
  node_->coordination_tasks.close();
  effects_.wait_for_callback();
}

void coordination_service::run_once() {
  auto now = boot_clock::now();
  node_->health.last_coordination_time = now;
  auto deadline = lifecycle_.advance(now);
  if (lifecycle_.is_finished())
    return;
  poll_entries_ = {{node_->coordination_tasks.get_descriptor(), POLLIN, 0}};
  if (peers_)
    deadline = std::min(deadline, peers_->prepare_poll(poll_entries_));
  net::poll_until(poll_entries_, deadline);
  if (poll_entries_.front().revents != 0)
    node_->coordination_tasks.run_pending();
  if (peers_)
    peers_->advance(std::span{poll_entries_}.subspan(1), boot_clock::now());
}

void coordination_service::probe_handshake_thread() {
  auto& activity =
    node_->health.get_activity(worker::node_component::handshake_thread);
  handshake_server_.value().post([&activity] { activity.record_progress(); });
}

void coordination_service::close() {
  if (dialer_)
    dialer_->close();
  handshake_server_.reset();
  peers_.reset();
  backend_.reset();
  node_->access->stop();
}

// -- coordination_inbox -------------------------------------------------------

void coordination_service::leave() {
  node_->health.is_leaving = true;
  lifecycle_.leave(boot_clock::now());
}

void coordination_service::on_component_exited(worker::node_component part,
                                               const std::string& reason) {
  lifecycle_.on_component_exited(part, reason);
}

void coordination_service::on_failure(const util::error& cause) {
  lifecycle_.on_failure(cause);
}

void coordination_service::on_host_progress(
  worker::node_lifecycle::host_progress progress) {
  lifecycle_.on_host_progress(progress);
}

void coordination_service::write(
  coordination::epoch leader_epoch,
  std::vector<coordination::store_change> changes) {
  if (auto* coordinator = lifecycle_.get_coordinator())
    coordinator->write(leader_epoch, std::move(changes), boot_clock::now());
}

void coordination_service::change_voter(
  const std::string& name, bool is_added,
  coordination::coordinator::callback on_done) {
  // The view must show the new voters before the requester gets the response.
  auto reply = [this, on_done = std::move(on_done)](const util::error& result) {
    node_->coordination_tasks.post([this, on_done, result] {
      lifecycle_.refresh_view();
      on_done(result);
    });
  };
  auto* coordinator = lifecycle_.get_coordinator();
  if (coordinator == nullptr)
    reply(util::error{errc::not_running, "the node has failed"});
  else if (is_added)
    coordinator->add_voter(name, reply, boot_clock::now());
  else
    coordinator->remove_voter(name, reply, boot_clock::now());
}

void coordination_service::on_caf_link_up(const std::string& name,
                                          uint64_t link_id) {
  if (peers_ && peers_->is_current(name, link_id))
    lifecycle_.on_peer_linked(name);
}

void coordination_service::on_caf_link_down(const std::string& name,
                                            uint64_t link_id) {
  if (peers_ && peers_->is_current(name, link_id))
    peers_->disconnect(name, "its connection has closed", boot_clock::now());
}

// -- net::peer_manager::listener ----------------------------------------------

std::string coordination_service::get_cluster_identity() const {
  return backend_->get_coordinator().get_cluster_identity();
}

coordination::affiliation
coordination_service::classify_peer(const coordination::member& peer,
                                    std::string_view identity, bool is_seed) {
  auto* coordinator = lifecycle_.get_coordinator();
  return coordinator == nullptr ? coordination::affiliation::unknown
                                : coordinator->classify_peer(
                                    peer, identity, is_seed, boot_clock::now());
}

void coordination_service::dial(const address& peer_address) {
  dialer_->dial(peer_address, [this, peer_address](net::dial_result result) {
    node_->coordination_tasks.post(
      [this, peer_address, result = std::move(result)] {
        if (peers_)
          peers_->on_dialled(peer_address, result, boot_clock::now());
      });
  });
}

void coordination_service::on_connected(const coordination::member& peer) {
  lifecycle_.on_peer_connected(peer, boot_clock::now());
}

void coordination_service::on_admitted(net::admitted_peer peer) {
  node_->post(&link_inbox::add_peer, std::move(peer));
}

void coordination_service::on_suspected(const std::string& name,
                                        bool is_suspected) {
  lifecycle_.on_peer_suspected(name, is_suspected);
}

void coordination_service::on_disconnected(const std::string& name) {
  node_->post(&link_inbox::remove_peer, name);
  lifecycle_.on_peer_disconnected(name, boot_clock::now());
}

void coordination_service::on_message(const std::string& sender_name,
                                      std::string_view bytes) {
  if (auto* coordinator = lifecycle_.get_coordinator())
    coordinator->on_message(sender_name, bytes, boot_clock::now());
}

void coordination_service::on_rejected(const util::error& cause) {
  // For a member of a cluster, a rejection indicates a misconfigured peer.
  if (!was_member_ && !lifecycle_.has_joined())
    lifecycle_.on_failure(cause);
}

void coordination_service::log(log_level level, std::string_view text) {
  node_->log(level, "{}", text);
}

} // namespace swactor::node_impl
