#include "coordination/etcd/dns_cache.hpp"

#include <algorithm>
#include <mutex>
#include <thread>
#include <utility>

namespace swactor::coordination::etcd {

/// Outlives the cache while a lookup is blocked.
struct dns_cache::shared_state {
  const lookup_function lookup;
  /// Null once the cache is destroyed. Guarded by `mutex`.
  executor deliver;
  std::mutex mutex{};
};

dns_cache::dns_cache(lookup_function lookup, executor deliver)
  : shared_(
      std::make_shared<shared_state>(std::move(lookup), std::move(deliver))) {}

dns_cache::~dns_cache() {
  std::scoped_lock lock{shared_->mutex};
  shared_->deliver = nullptr;
}

void dns_cache::refresh(const std::string& host) {
  auto& state = hosts_[host];
  auto now = boot_clock::now();
  if (state.is_in_progress || now < state.next_lookup)
    return;
  state.is_in_progress = true;
  state.next_lookup = now + std::chrono::seconds{1};
  try {
    // getaddrinfo cannot be interrupted, so nothing waits for this thread.
    std::thread{[this, shared = shared_, host] {
      auto addresses = shared->lookup(host);
      std::scoped_lock lock{shared->mutex};
      if (shared->deliver)
        shared->deliver([=, this] { finish_lookup(host, addresses); });
    }}.detach();
  } catch (const std::system_error& cause) {
    finish_lookup(host, std::unexpected{cause.what()});
  }
}

void dns_cache::resolve(const std::string& host, handler done) {
  refresh(host);
  auto& state = hosts_[host];
  if (!state.addresses && state.is_in_progress)
    state.waiters.push_back(std::move(done));
  else
    done(result{state.addresses});
}

void dns_cache::demote_address(const std::string& host,
                               const std::string& address) {
  if (auto& addresses = hosts_[host].addresses)
    std::ranges::stable_partition(
      *addresses, [&address](const auto& other) { return other != address; });
}

void dns_cache::finish_lookup(const std::string& host, result addresses) {
  auto& state = hosts_[host];
  state.is_in_progress = false;
  if (addresses && addresses->empty())
    addresses = std::unexpected{"the host name has no address"};
  // An unchanged set of addresses keeps the order that failures have produced.
  if (!state.addresses
      || (addresses
          && !std::ranges::is_permutation(*addresses, *state.addresses)))
    state.addresses = std::move(addresses);
  for (const auto& done : std::exchange(state.waiters, {}))
    done(result{state.addresses});
}

} // namespace swactor::coordination::etcd
