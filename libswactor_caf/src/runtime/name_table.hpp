#pragma once

#include "swactor/actor_interface.hpp"
#include "swactor/log.hpp"
#include "swactor/name_info.hpp"
#include "swactor/policy/restart.hpp"
#include "util/error.hpp"
#include "util/ids.hpp"
#include "util/name_map.hpp"
#include "util/shared_string.hpp"

#include <caf/actor.hpp>
#include <caf/expected.hpp>

#include <functional>
#include <memory>
#include <set>
#include <shared_mutex>
#include <span>

namespace swactor::runtime {

class ref_table;

/// The fields that many bindings share. Interned by `name_table::intern`.
struct binding_traits {
  /// Empty outside a node.
  std::string node{};
  /// The incarnation of `node` in which `binding::remote_id` is valid.
  util::incarnation incarnation{};
  /// Empty for a task or a supervisor, and while it is not known.
  std::optional<actor_interface> interface{};
  bool is_supervisor = false;

  bool operator<(const binding_traits& other) const {
    return std::tie(incarnation, node, interface, is_supervisor)
           < std::tie(other.incarnation, other.node, other.interface,
                      other.is_supervisor);
  }
};

/// The value of a name.
struct binding {
  static const binding_traits unknown;

  /// Only a `running` name resolves. Refs hold messages unless it is inactive.
  child_state state = child_state::stopped;
  /// From `name_table::intern`.
  const binding_traits* traits = &unknown;
  /// Null for a task or a supervisor, and for a remote actor until it is used.
  caf::strong_actor_ptr handle{};
  /// A remote actor's id on its node.
  caf::actor_id remote_id = 0;
  fencing_token token{};
  /// Why the child is not running.
  util::shared_string reason{};
};

/// The names of one tree or one node. Thread-safe; a lookup sends no message.
class name_table {
public:
  /// Makes a handle for a remote binding, or returns null if there is no link.
  using resolver = std::function<caf::strong_actor_ptr(const binding&)>;

  /// A new binding for a name.
  struct change {
    std::string_view name;
    binding value;
    /// The index of the entry, or `invalid_index` for a new name.
    util::slot_index index = util::invalid_index;
  };

  /// With a `resolver` this is a node's table, which is updated asynchronously.
  /// It also creates refs to names that it does not contain yet.
  /// @param log Gets the lines about dropped messages, and must not block.
  name_table(caf::actor_system& system, resolver resolve_remote, log_sink log);

  ~name_table();

  /// Returns the value of `ref_options::automatic`. The slowest failover, that
  /// of a leader that has lost etcd, takes about two and a half leases.
  static constexpr duration compute_default_wait(duration lease) {
    return std::chrono::seconds{30} + 3 * lease;
  }

  /// Sets the lease from which later refs derive their default `wait`.
  void set_lease(duration lease);

  ref_drop_counts get_ref_drop_counts() const;

  /// Returns the instance that has `name`, or sets `error` and returns null.
  caf::strong_actor_ptr find(std::string_view name,
                             const actor_interface& expected,
                             caf::error& error);

  caf::expected<name_info> whereis(std::string_view name) const;

  /// Lists the running actors and tasks whose names start with `prefix`.
  name_list list(std::string_view prefix = {}) const;

  /// Lists the actors and tasks that have an instance, in any state.
  std::vector<std::string> list_live_names() const;

  /// If `is_shared`, calls with equal arguments return the same handle while
  /// that handle is in use.
  caf::expected<caf::strong_actor_ptr> get_ref(std::string_view name,
                                               const actor_interface& expected,
                                               ref_options options,
                                               bool is_shared);

  /// Returns a copy of `traits` that lives as long as the table.
  const binding_traits* intern(binding_traits traits);

  void set(std::string_view name, binding value);

  /// Applies `changes` under one lock, without name lookups. Each change gets
  /// the index of its entry and the old value, which may hold an actor's last
  /// handle.
  void set(std::span<change> changes);

  void erase(std::string_view name);

  /// Passes `last` to the name's refs, and erases the name. If
  /// `may_be_recreated`, the refs then hold messages rather than reject them.
  void erase(change last, bool may_be_recreated);

  /// Replaces the handles to a node's actors, whose proxies were killed when
  /// the previous link closed.
  void relink(std::string_view node);

  /// Drops all handles, and ends all refs with `reason`.
  void close(const caf::error& reason);

private:
  struct entry {
    std::string name;
    binding value;

    std::string_view get_key() const noexcept {
      return name;
    }
  };

  util::error make_unknown_name_error(std::string_view name) const;
  void resolve_handle(binding& value);
  void apply_change(change& next);
  binding extract_binding(std::string_view name, util::slot_index index,
                          bool may_be_recreated);
  void update_refs(std::string_view name, binding& value);

  mutable std::shared_mutex mutex_;
  resolver resolve_remote_;
  util::name_map<entry> entries_;
  std::set<binding_traits> traits_;
  const std::unique_ptr<ref_table> refs_;
  duration default_wait_ = compute_default_wait({});
  bool is_closed_ = false;
};

/// Returns the reason why `value` cannot receive messages of the interface
/// `expected` now, or an empty error if it can.
util::error get_binding_error(std::string_view name, const binding& value,
                              const actor_interface& expected);

} // namespace swactor::runtime
