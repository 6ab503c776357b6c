#pragma once

#include "coordination/coordinator.hpp"
#include "coordination/ids.hpp"
#include "coordination/raft/bootstrap.hpp"
#include "coordination/raft/cluster_membership.hpp"
#include "coordination/raft/leader_state.hpp"
#include "coordination/raft/lease_client.hpp"
#include "util/error.hpp"

#include <expected>

namespace swactor::coordination::raft {

/// The built-in coordinator, whose voters replicate a Raft log. It has no
/// clock, socket or disk of its own, and one seed gives one trace. Every node
/// runs one, and writes nothing until it becomes a voter.
class raft_coordinator : public coordinator {
public:
  /// Calls neither `io` nor `events` before the first tick.
  /// @throws error_exception if `stored_records` are malformed, or belong to
  ///         another cluster or node.
  raft_coordinator(raft_settings settings,
                   std::vector<std::string> stored_records, raft_io& io,
                   observer& events);

  raft_coordinator(const raft_coordinator&) = delete;

  raft_coordinator& operator=(const raft_coordinator&) = delete;

  /// Called when the oldest write given to `raft_io::persist` is durable.
  void on_persisted(time_point now);

  void tick(time_point now) override;

  std::string get_cluster_identity() const override;

  affiliation classify_peer(const member& peer, std::string_view identity,
                            bool is_seed, time_point now) override;

  void set_suspended(bool is_suspended, time_point now) override;

  void on_peer_connected(const member& peer, time_point now) override;

  void on_peer_disconnected(const std::string& name, time_point now) override;

  void on_message(const std::string& from, std::string_view bytes,
                  time_point now) override;

  void write(epoch write_epoch, std::vector<store_change> changes,
             time_point now) override;

  void release_lease(lease_id id, time_point now) override;

  void leave(time_point now) override;

  bool has_left() const override;

  void add_voter(const std::string& name, callback on_done,
                 time_point now) override;

  void remove_voter(const std::string& name, callback on_done,
                    time_point now) override;

  cluster_view get_view() const override;

private:
  /// Runs `event`, advances all components and flushes the log. An
  /// `error_exception` fails the node.
  template <class Event>
  void run_event(time_point now, Event event);

  bool is_running() const {
    return raft_ && !failure_;
  }

  void start_raft();
  void restart_raft();
  void dispatch_message(const peer& from, envelope& incoming);
  void change_cluster(const cluster_identity& identity);
  void advance_bootstrap(bool should_retry);
  void dial_voters();
  void on_raft_message(const peer& from, envelope& incoming,
                       raft_message& body);
  void advance();
  void apply_committed_entries();
  void close_leader_state();
  /// False for a recovery that its origin has blocked, so that no node joins it
  /// and those that have joined return to the origin.
  bool is_announced_as_leader() const;

  /// Returns whether another node leads, and this node is not among its voters.
  /// A removed voter's own log may still list it, so this keeps it out of
  /// elections.
  bool is_excluded_by_leader() const;

  announcement make_announcement() const;
  void broadcast_announcement();
  void report_leader();
  void log_warning_if_changed();
  std::string get_no_leader_reason() const;
  std::expected<void, util::error> check_can_change_voters() const;

  context ctx_;
  raft_log log_;
  peer_table peers_{ctx_};
  bootstrap bootstrap_{ctx_, log_, peers_};
  cluster_membership membership_{ctx_, log_, peers_};
  lease_client lease_client_{ctx_, peers_};
  /// Exists from the first tick on.
  std::optional<raft_node> raft_;
  replicated_state state_;
  log_index applied_index_ = 0;
  std::optional<leader_state> leader_state_;
  /// The last term in which this incarnation was an established leader.
  term_number last_leader_term_ = 0;
  /// The content of the last broadcast announcement.
  bool has_announced_leadership_ = false;
  log_index announced_voters_index_ = 0;
  uint64_t tick_count_ = 0;
  /// The last argument of `observer::on_leader_changed`, and the time of that
  /// call.
  std::string reported_leader_;
  time_point leader_change_time_;
  std::string last_warning_;
  util::error failure_;
};

} // namespace swactor::coordination::raft
