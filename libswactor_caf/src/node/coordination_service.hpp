#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "net/handshake_server.hpp"
#include "net/peer_manager.hpp"
#include "node/actor_effects.hpp"
#include "node/coordination_inbox.hpp"
#include "node/coordinator_backend.hpp"
#include "util/error.hpp"
#include "worker/node_lifecycle.hpp"

namespace swactor::node_impl {

/// The coordination thread: it runs the coordinator, the coordination
/// connections and the node's lifecycle. It shares no socket or thread with
/// CAF, runs no user callback, and does no work that grows with the store, so
/// load elsewhere in the process costs no lease and no leadership.
class coordination_service : private coordination_inbox,
                             private actor_effects::transport,
                             private net::peer_manager::listener {
public:
  /// @throws error_exception if the data directory or a TLS file cannot be
  /// used.
  explicit coordination_service(std::shared_ptr<node_context> node);

  /// Joins the thread, so the node must have been told to stop.
  ~coordination_service() override;

  /// Starts the node's actors and the thread, or none of them.
  /// @throws std::system_error if a thread cannot be created.
  void start(net::tcp_socket listener);

private:
  coordinator_backend::dependencies make_backend_dependencies();
  void run();
  void run_once();

  // coordination_inbox
  void leave() override;
  void on_component_exited(worker::node_component part,
                           const std::string& reason) override;
  void write(coordination::epoch leader_epoch,
             std::vector<coordination::store_change> changes) override;
  void on_failure(const util::error& cause) override;
  void
  on_host_progress(worker::node_lifecycle::host_progress progress) override;
  void change_voter(const std::string& name, bool is_added,
                    coordination::coordinator::callback on_done) override;
  void on_caf_link_up(const std::string& name, uint64_t link_id) override;
  void on_caf_link_down(const std::string& name, uint64_t link_id) override;

  // actor_effects::transport
  void probe_handshake_thread() override;
  void close() override;

  // net::peer_manager::listener
  std::string get_cluster_identity() const override;
  coordination::affiliation classify_peer(const coordination::member& peer,
                                          std::string_view identity,
                                          bool is_seed) override;
  void dial(const address& peer_address) override;
  void on_connected(const coordination::member& peer) override;
  void on_admitted(net::admitted_peer peer) override;
  void on_suspected(const std::string& name, bool is_suspected) override;
  void on_disconnected(const std::string& name) override;
  void on_message(const std::string& sender_name,
                  std::string_view bytes) override;
  void on_rejected(const util::error& cause) override;
  void log(log_level level, std::string_view text) override;

  const std::shared_ptr<node_context> node_;
  actor_effects effects_;
  worker::node_lifecycle lifecycle_;
  /// These three members are empty once the node has stopped.
  std::unique_ptr<coordinator_backend> backend_;
  std::optional<net::handshake_server> handshake_server_;
  std::optional<net::peer_manager> peers_;
  std::shared_ptr<net::dialer> dialer_;
  /// Whether the data directory named a cluster when the node started.
  bool was_member_ = false;
  std::vector<pollfd> poll_entries_;
  std::jthread thread_;
};

} // namespace swactor::node_impl
