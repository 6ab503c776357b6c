#pragma once

#include "controller/context.hpp"
#include "controller/node_directory.hpp"
#include "controller/node_entry.hpp"
#include "swactor/voter_status.hpp"
#include "util/error.hpp"

#include <expected>
#include <ranges>
#include <set>

namespace swactor::controller {

/// Tracks the reachability, the lease and the sessions of each node, and owns
/// the store prefix `node/`. Members append their store writes to
/// `changes`.
class node_table {
public:
  explicit node_table(const context& shared) : context_(shared) {}

  void restore(store::contents& stored) {
    directory_ = node_directory{std::move(stored.nodes)};
  }

  /// Returns the entries in name order.
  auto get_entries(this auto& self) {
    return std::views::values(self.entries_);
  }

  auto* find_entry(this auto& self, const std::string& name) {
    auto found = self.entries_.find(name);
    return found == self.entries_.end() ? nullptr : &found->second;
  }

  /// The entry must exist.
  node_entry& get_entry(const std::string& name);

  node_entry& get_or_create_entry(const std::string& name);

  /// Returns the requesting node, or null if the request's session has ended.
  node_entry* find_requester(const reply_address& requester);

  /// Tells whether the stored directory lists `name`, which may have no entry.
  bool is_recorded(const std::string& name) const {
    return directory_.get_records().contains(name);
  }

  const std::vector<voter_status>& get_voters() const noexcept {
    return voters_;
  }

  void set_voters(std::vector<voter_status> voters) {
    voters_ = std::move(voters);
  }

  /// Opens a new registry session.
  void mark_reachable(node_entry& node, const coordination::member& member,
                      store::change_list& changes);

  /// Closes the registry session.
  void mark_suspected(node_entry& node) const;

  /// Opens a new host session, and returns the holder's entry.
  node_entry& start_lease(const coordination::lease& lease,
                          store::change_list& changes);

  /// @param offered Null keeps the recorded capabilities.
  void record_node(const node_entry& node, const capabilities* offered,
                   store::change_list& changes);

  /// Returns whether the node was known. Refuses a voter or a live node.
  std::expected<bool, util::error> forget_node(const std::string& name,
                                               store::change_list& changes);

  util::error make_unknown_node_error(const std::string& name) const;

  /// Tells whether a node is down, and either forgotten or down for an hour.
  bool is_expired(const node_entry& node) const;

  /// Erases the expired entries, except those whose `name` is in `referenced`.
  void erase_expired_entries(const std::set<const std::string*>& referenced);

  /// Any voter may become the leader, and must then run the supervisors.
  /// @throws error_exception if a voter lacks a strategy that `spec` uses.
  void check_voter_strategies(const child_spec& spec) const;

  /// Appends the status of the recorded nodes that have no entry.
  void append_absent_nodes(std::vector<node_status>& statuses) const;

private:
  bool is_down(const std::string& name) const;

  protocol::reliable_channel make_channel(uint64_t serial) const;

  const context& context_;
  /// The trees point to the entries' names, so an entry stays while a child
  /// refers to it.
  std::map<std::string, node_entry> entries_;
  node_directory directory_;
  std::vector<voter_status> voters_;
  uint64_t last_registry_serial_ = 0;
};

} // namespace swactor::controller
