#pragma once

#include "runtime/name_table.hpp"
#include "runtime/ref_proxy.hpp"

#include <map>

namespace swactor::runtime {

/// The refs of one name table, whose lock guards it. It keeps no ref alive.
///
/// CAF's registry keeps an actor alive once its handle has been sent to another
/// node, and never learns when that node drops the handle. A ref that only the
/// registry holds, and whose name does not exist, is an *orphan*. Beyond
/// `max_orphans`, those whose names have been missing longest are evicted.
class ref_table {
public:
  using proxy_list = std::vector<std::shared_ptr<ref_proxy>>;

  static constexpr size_t max_orphans = 1024;

  /// @param log Gets the lines about dropped messages, and must not block.
  ref_table(caf::actor_system& system, log_sink log);

  const ref_services& get_services() const noexcept {
    return *services_;
  }

  bool has_refs(std::string_view name) const {
    return entries_.contains(name);
  }

  /// Returns the shared ref with these parameters, or null.
  handle find_ref(std::string_view name, const actor_interface& interface,
                  ref_options options) const;

  /// @param value The binding of `name`, or null if the name does not exist.
  /// @param is_shared Whether `find_ref` may return the new ref.
  handle create_ref(std::string_view name, const binding* value,
                    const actor_interface& interface, ref_options options,
                    bool is_shared);

  /// Passes `value` to the refs of `name`.
  void update_refs(std::string_view name, const binding& value,
                   bool name_exists);

  /// Once the table has doubled in size, removes the entries of destroyed refs,
  /// and returns the evicted orphans, which the caller closes.
  [[nodiscard]] proxy_list collect_garbage();

  /// Empties the table, and returns the refs, which the caller closes.
  [[nodiscard]] proxy_list extract_all();

private:
  static constexpr size_t min_collection_size = 64;

  struct entry {
    std::weak_ptr<ref_proxy> proxy;
    bool is_shared = false;
    /// Orders the entries by when their names went missing. It is 0 while the
    /// name exists.
    uint64_t missing_since = 0;
  };

  std::shared_ptr<const ref_services> services_;
  std::multimap<std::string, entry, std::less<>> entries_;
  uint64_t last_sequence_number_ = 0;
  size_t next_collection_size_ = min_collection_size;
};

} // namespace swactor::runtime
