#pragma once

#include "swactor/cluster_status.hpp"
#include "swactor/control.hpp"
#include "swactor/factories.hpp"
#include "swactor/log.hpp"
#include "swactor/node_config.hpp"
#include "swactor/node_control.hpp"
#include "swactor/policy/ranking.hpp"
#include "swactor/publish.hpp"

namespace swactor {

namespace node_impl {

class coordination_service;

} // namespace node_impl

/// Prepares a config for supervision and for clusters, which loads CAF's
/// middleman and opens no port. Call it once, before the actor system is made.
void init(caf::actor_system_config& config);

/// Like `init`, for nodes and clients that speak mutual TLS if `tls` is set.
/// It checks the files, and loads CAF's OpenSSL module with them. All nodes of
/// that actor system must have the same `tls` in their config.
caf::error init(caf::actor_system_config& config,
                const std::optional<tls_config>& tls);

struct node_options {
  /// Gets the node's log, on a thread of its own. While it blocks, lines beyond
  /// 16 MiB are dropped and counted. Without one, the node prints nothing.
  log_sink log{};
  /// A `std::shared_ptr` for `child_context::shared` on this node.
  std::any shared{};
  /// Makes this voter the only one before it starts, after the loss of a
  /// majority. The start fails while a listed voter reports a leader.
  bool recover = false;
  /// Ranks the nodes that fit a child. Give every node that may lead the same.
  node_ranking rank{};
  /// Is called if an exclusive child still exists when the node's lease
  /// expires. If it is empty, the process ends then, with exit code 70 or by
  /// the kernel's SIGKILL, since that child is about to start on another node.
  std::function<void()> on_lease_overrun{};
};

/// A member of a cluster. Destroying it stops the node, so declare it after the
/// actor system.
class node : public node_control {
public:
  /// Validates the config, opens the port and the data directory, and returns.
  /// The node joins in the background, so peers may start in any order.
  [[nodiscard]] static caf::expected<node> start(caf::actor_system& system,
                                                 node_config config,
                                                 factories known = {},
                                                 node_options options = {});

  node(node&&) = default;
  node& operator=(node&& other) noexcept;
  ~node();

  /// Returns a copyable handle that does not own the node.
  node_control control() const {
    return static_cast<const node_control&>(*this);
  }

  /// Starts to drain and stop the node, and returns.
  void request_stop() const;

  /// Waits until the node has stopped. Returns the cause if it stopped by
  /// itself, such as a rejection or a full disk. Returns `errc::stuck` if a
  /// child has not exited, or if a thread is still blocked 10 s after
  /// `drain_deadline`, as by a hung disk. The destructor waits for that thread.
  caf::error wait(duration timeout = forever) const;

  /// Calls `request_stop` and `wait`.
  caf::error stop() const;

  using swactor::control::stop;

private:
  node(std::shared_ptr<node_impl::node_context> context,
       std::shared_ptr<node_impl::coordination_service> coordination);

  std::shared_ptr<node_impl::coordination_service> coordination_;
};

} // namespace swactor
