#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/etcd/lease_client.hpp"
#include "coordination/etcd/peer_classifier.hpp"
#include "coordination/etcd/status_reporter.hpp"
#include "coordination/ids.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"

namespace swactor::coordination::etcd {

/// The coordinator that keeps all state in etcd. It has no clock or socket of
/// its own. At each renewal it reads all live keys, makes at most one
/// conditional change, and then reads again. It therefore needs no watch, and
/// never needs to know whether a change that timed out took effect.
class etcd_coordinator : public coordination::coordinator {
public:
  /// Calls nothing before the first event. `etcd` and `tasks` must outlive the
  /// coordinator, and must not call a handler after its destruction.
  etcd_coordinator(settings config, client& etcd, network& peers,
                   task_runner& tasks, coordination::observer& events);

  etcd_coordinator(const etcd_coordinator&) = delete;

  etcd_coordinator& operator=(const etcd_coordinator&) = delete;

  void tick(time_point now) override;

  std::string get_cluster_identity() const override;

  coordination::affiliation classify_peer(const member& peer,
                                          std::string_view identity,
                                          bool is_seed,
                                          time_point now) override;

  void set_suspended(bool is_suspended, time_point now) override;

  void on_peer_connected(const member& peer, time_point now) override;

  void on_peer_disconnected(const std::string& name, time_point now) override;

  void on_message(const std::string& sender_name, std::string_view bytes,
                  time_point now) override;

  void write(epoch write_epoch, std::vector<store_change> changes,
             time_point now) override;

  void release_lease(lease_id id, time_point now) override;

  void leave(time_point now) override;

  bool has_left() const override;

  void add_voter(const std::string& name, callback done,
                 time_point now) override;

  void remove_voter(const std::string& name, callback done,
                    time_point now) override;

  /// Any node may lead, so each that is registered counts as a voter.
  cluster_view get_view() const override;

private:
  /// Runs `event`, and then `advance`. An exception is fatal for the node. Only
  /// `node_registrar::observe` throws, and only before the node has joined.
  template <class Event>
  void handle_event(time_point now, const Event& event);

  /// Sends the requests and reports that are due.
  void advance();

  void read_snapshot();
  void apply_snapshot(cluster_snapshot latest, time_point send_time);

  /// Returns the change to the live keys that is due, if any.
  std::optional<request> plan_change();
  void send_change(request change);
  void send_deletes(txn rejected);

  context ctx_;
  failure_detector detector_{ctx_};
  peer_classifier classifier_{ctx_};
  data_loss_guard loss_guard_{ctx_};
  lease_client lease_{ctx_};
  node_registrar registrar_{ctx_};
  leader_election election_{ctx_, detector_, loss_guard_};
  status_reporter reporter_{ctx_, detector_, registrar_, election_};
  /// Serializes the reads and the changes of the live keys.
  request_slot live_slot_{ctx_};
  time_point next_read_time_ = time_point::min();
  util::error fatal_error_;
  bool has_left_ = false;
};

} // namespace swactor::coordination::etcd
