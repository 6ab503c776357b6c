#include "runtime/ref_table.hpp"

#include "caf_compat/core.hpp"
#include "runtime/name_table.hpp"

#include <algorithm>
#include <ranges>

namespace swactor::runtime {

ref_table::ref_table(caf::actor_system& system, log_sink log)
  : services_(std::make_shared<ref_services>(ref_services{
      system, std::make_shared<drop_reporter>(system, std::move(log)),
      std::make_shared<expiry_timer>(system),
      std::make_shared<request_tracker>(system)})) {}

caf_compat::handle ref_table::find_ref(std::string_view name,
                                       const actor_interface& interface,
                                       ref_options options) const {
  for (auto [position, last] = entries_.equal_range(name); position != last;
       ++position)
    if (auto proxy = position->second.proxy.lock();
        proxy && position->second.is_shared
        && proxy->matches(interface, options))
      if (auto found = proxy->get_handle())
        return found;
  return nullptr;
}

caf_compat::handle ref_table::create_ref(std::string_view name,
                                         const binding* value,
                                         const actor_interface& interface,
                                         ref_options options, bool is_shared) {
  auto proxy = std::make_shared<ref_proxy>(services_, std::string{name},
                                           interface, options);
  auto created = proxy->make_handle();
  if (value != nullptr)
    proxy->update_binding(*value);
  entry added{proxy, is_shared, value != nullptr ? 0 : ++last_sequence_number_};
  // A caller that drops its ref after each message reuses one entry.
  auto [first, last] = entries_.equal_range(name);
  auto unused = std::find_if(first, last, [](const auto& position) {
    return position.second.proxy.expired();
  });
  if (unused != last)
    unused->second = std::move(added);
  else
    entries_.emplace_hint(last, name, std::move(added));
  return created;
}

void ref_table::update_refs(std::string_view name, const binding& value,
                            bool name_exists) {
  for (auto [position, last] = entries_.equal_range(name); position != last;) {
    if (auto proxy = position->second.proxy.lock()) {
      position->second.missing_since =
        name_exists ? 0 : ++last_sequence_number_;
      proxy->update_binding(value);
      ++position;
    } else {
      position = entries_.erase(position);
    }
  }
}

ref_table::proxy_list ref_table::collect_garbage() {
  if (entries_.size() < next_collection_size_)
    return {};
  std::erase_if(entries_, [](const auto& position) {
    return position.second.proxy.expired();
  });
  std::vector<decltype(entries_)::iterator> orphans;
  for (auto position = entries_.begin(); position != entries_.end(); ++position)
    if (auto proxy = position->second.proxy.lock();
        proxy && position->second.missing_since != 0
        && caf_compat::is_held_only_by_registry(proxy->get_handle()))
      orphans.push_back(position);
  std::ranges::sort(orphans, std::greater{}, [](auto position) {
    return position->second.missing_since;
  });
  proxy_list evicted;
  for (auto position : std::views::drop(orphans, max_orphans)) {
    if (auto proxy = position->second.proxy.lock())
      evicted.push_back(std::move(proxy));
    entries_.erase(position);
  }
  next_collection_size_ = std::max(min_collection_size, 2 * entries_.size());
  return evicted;
}

ref_table::proxy_list ref_table::extract_all() {
  proxy_list proxies;
  for (const auto& position : std::exchange(entries_, {}))
    if (auto proxy = position.second.proxy.lock())
      proxies.push_back(std::move(proxy));
  return proxies;
}

} // namespace swactor::runtime
