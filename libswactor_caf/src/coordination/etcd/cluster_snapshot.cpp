#include "coordination/etcd/cluster_snapshot.hpp"

#include "util/codec.hpp"
#include "util/error.hpp"

#include <format>

namespace swactor::coordination::etcd {

namespace {

/// Keeps a txn within the 128 operations that etcd accepts by default.
constexpr size_t max_deleted_grant_keys = 32;

std::string format_grant_key(const key_layout& keys,
                             const lease_record& record) {
  return std::format("{}{}", keys.grants, std::to_underlying(record.lease.id));
}

// The limits exceed every value that a node writes, and prevent overflows.

bool is_in_range(duration length) {
  return length >= duration{} && length <= std::chrono::hours{1};
}

bool is_in_range(uint64_t timestamp) {
  return timestamp < uint64_t{1} << 62;
}

bool is_valid(const stored<leader_record>& value) {
  return value.etcd_lease != etcd_lease_id{}
         && is_in_range(std::to_underlying(value.backup_version.epoch));
}

bool is_valid(const stored<node_registration>& value) {
  return value.etcd_lease != etcd_lease_id{} && is_in_range(value.lease_length)
         && is_in_range(value.ttl);
}

bool is_valid(const store_version& value) {
  return is_in_range(std::to_underlying(value.epoch));
}

bool is_valid(const lease_table& value) {
  return is_in_range(value.timestamp) && is_in_range(value.grace_period)
         && std::ranges::all_of(value.records, [](const auto& pair) {
              const auto& lease = pair.second.lease;
              return lease.holder.name == pair.first
                     && is_in_range(lease.length);
            });
}

/// @throws error_exception if the value is malformed.
template <class Value>
stored<Value> decode_value(const key_value& pair) {
  stored<Value> result{util::decode<Value>(pair.value), pair.etcd_lease};
  if (!is_valid(result))
    throw util::error_exception{errc::bad_message,
                                "key {} has a field that is out of range",
                                quote(pair.key)};
  return result;
}

} // namespace

txn cluster_snapshot::make_read_txn(const key_layout& keys) {
  return {{}, {make_prefix_range(keys.live), range{keys.version}}};
}

cluster_snapshot::cluster_snapshot(const key_layout& keys,
                                   const response& reply)
  : revision(reply.revision), raft_term(reply.raft_term) {
  for (const auto& pair : reply.kvs)
    parse_entry(keys, pair);
  if (leader && (!leases || leases->epoch != leader->epoch))
    leader.reset();
  if (!leases)
    return;
  for (auto& [name, record] : leases->records)
    if (record.has_grant_key
        && !values_.contains(format_grant_key(keys, record)))
      record.is_evicted = true;
}

void cluster_snapshot::parse_entry(const key_layout& keys,
                                   const key_value& pair) try {
  values_.emplace(pair.key, pair.value);
  if (pair.key == keys.leader) {
    leader = decode_value<leader_record>(pair);
  } else if (pair.key == keys.leases) {
    leases = decode_value<lease_table>(pair);
  } else if (pair.key == keys.version) {
    version =
      static_cast<const store_version&>(decode_value<store_version>(pair));
  } else if (pair.key.starts_with(keys.nodes)) {
    auto registration = decode_value<node_registration>(pair);
    if (pair.key == keys.nodes + registration.node.name)
      nodes.emplace(registration.node.name, registration);
    else
      malformed_keys.insert(pair.key);
  }
} catch (const util::error_exception&) {
  malformed_keys.insert(pair.key);
}

compare cluster_snapshot::make_unchanged_compare(const std::string& key) const {
  auto position = values_.find(key);
  return {key, position != values_.end() ? std::optional{position->second}
                                         : std::nullopt};
}

const stored<node_registration>*
cluster_snapshot::find_registration(const member& node) const {
  auto position = nodes.find(node.name);
  return position != nodes.end()
             && position->second.node.incarnation == node.incarnation
           ? &position->second
           : nullptr;
}

const lease_record*
cluster_snapshot::find_lease_record(const member& node) const {
  if (!leases)
    return nullptr;
  auto position = leases->records.find(node.name);
  return position != leases->records.end()
             && position->second.lease.holder.incarnation == node.incarnation
           ? &position->second
           : nullptr;
}

txn cluster_snapshot::make_lease_table_txn(const key_layout& keys,
                                           const lease_table& table) const {
  txn result{{make_unchanged_compare(keys.leases)},
             {put{keys.leases, util::encode(table)}}};
  std::set<std::string> valid_grants;
  for (const auto& [name, record] : table.records) {
    if (!record.has_grant_key || record.is_evicted)
      continue;
    auto key = format_grant_key(keys, record);
    // An existing lease whose grant key is absent has `is_evicted` set, so this
    // creates only the keys of new leases.
    if (!values_.contains(key))
      result.success.emplace_back(put{key, {}});
    valid_grants.insert(std::move(key));
  }
  size_t deleted_count = 0;
  for (const auto& [key, value] : values_)
    if (key.starts_with(keys.grants) && !valid_grants.contains(key)
        && deleted_count++ < max_deleted_grant_keys)
      result.success.emplace_back(delete_range{key});
  return result;
}

} // namespace swactor::coordination::etcd
