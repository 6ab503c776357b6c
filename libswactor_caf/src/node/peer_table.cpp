#include "node/peer_table.hpp"

#include <ranges>

namespace swactor::node_impl {

void peer_table::insert(const linked_peer& peer) {
  std::scoped_lock guard{mutex_};
  if (!is_closed_)
    peers_[peer.member.name] = peer;
}

void peer_table::erase(const std::string& name) {
  std::scoped_lock guard{mutex_};
  peers_.erase(name);
}

void peer_table::close() {
  std::unique_lock guard{mutex_};
  is_closed_ = true;
  auto removed = std::exchange(peers_, {});
  // Releasing a handle can run an actor's exit handlers.
  guard.unlock();
}

std::optional<linked_peer> peer_table::find(const std::string& name) const {
  std::scoped_lock guard{mutex_};
  auto found = peers_.find(name);
  return found == peers_.end() ? std::nullopt : std::optional{found->second};
}

std::vector<coordination::member> peer_table::get_members() const {
  std::scoped_lock guard{mutex_};
  return {std::from_range, peers_ | std::views::values
                             | std::views::transform(&linked_peer::member)};
}

bool peer_table::has_actor(const std::string& name,
                           const caf_compat::handle& actor) const {
  std::scoped_lock guard{mutex_};
  auto found = peers_.find(name);
  return actor && found != peers_.end()
         && found->second.link->node() == actor->node();
}

} // namespace swactor::node_impl
