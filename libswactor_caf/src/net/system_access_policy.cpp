#include "net/system_access_policy.hpp"

#include <caf/actor_system.hpp>

namespace swactor::net {

std::shared_ptr<security::access_policy>
get_access_policy(caf::actor_system& system) {
  static std::mutex mutex;
  static std::map<caf::node_id, std::weak_ptr<security::access_policy>>
    policies;
  std::scoped_lock guard{mutex};
  std::erase_if(policies,
                [](const auto& entry) { return entry.second.expired(); });
  auto& entry = policies[system.node()];
  auto policy = entry.lock();
  if (!policy)
    entry = policy = std::make_shared<security::access_policy>();
  return policy;
}

} // namespace swactor::net
