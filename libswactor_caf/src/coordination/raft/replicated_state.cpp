#include "coordination/raft/replicated_state.hpp"

#include "util/overloaded.hpp"

namespace swactor::coordination::raft {

void replicated_state::apply(const command& committed) {
  std::visit(util::overloaded{
               [](const store_write&) {},
               [this](const lease_record& started) {
                 leases[started.lease.holder.name] = started;
               },
               [this](const lease_end& ended) { leases.erase(ended.holder); },
               [this](const lease_grace_period_change& change) {
                 lease_grace_period = change.length;
               },
             },
             committed);
}

} // namespace swactor::coordination::raft
