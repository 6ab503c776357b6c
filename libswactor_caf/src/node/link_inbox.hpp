#pragma once

#include "caf_compat/io/middleman.hpp"
#include "net/peer_manager.hpp"

namespace swactor::node_impl {

/// What `link_actor` accepts. The coordination thread sends all messages.
class link_inbox {
public:
  virtual ~link_inbox() = default;

  /// Transfers the CAF connections that the node's port accepts.
  virtual void set_published_port(caf_compat::published_port_ptr port) = 0;

  /// Establishes a CAF connection beside the coordination connection to `peer`.
  virtual void add_peer(net::admitted_peer peer) = 0;

  virtual void remove_peer(const std::string& name) = 0;

  /// Makes the middleman's thread record its progress.
  virtual void probe_middleman() = 0;

  /// Closes all CAF connections of the node, and quits.
  virtual void shut_down() = 0;
};

} // namespace swactor::node_impl
