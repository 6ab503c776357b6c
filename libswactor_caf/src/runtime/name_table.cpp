#include "runtime/name_table.hpp"

#include "caf_compat/core.hpp"
#include "runtime/error.hpp"
#include "runtime/ref_table.hpp"
#include "supervision/child.hpp"
#include "util/error.hpp"
#include "util/name_map.hpp"
#include "util/shared_string.hpp"

#include <algorithm>
#include <format>
#include <mutex>

namespace swactor::runtime {

namespace {

util::error make_unavailable_error(std::string_view name,
                                   const binding& value) {
  return util::error{errc::unavailable,
                     "{} is {}{}{}",
                     quote(name),
                     name_of(value.state),
                     value.reason.empty() ? "" : ": ",
                     value.reason};
}

name_info make_name_info(std::string_view name, const binding& value) {
  return {std::string{name}, value.traits->node, value.token};
}

/// Only a running actor has a handle, so `value.state` needs no check.
bool is_usable(const binding& value, const actor_interface& expected) {
  return value.handle && !caf_compat::has_exited(value.handle)
         && (expected.empty()
             || detail::includes_interface(*value.traits->interface, expected));
}

} // namespace

const binding_traits binding::unknown;

util::error get_binding_error(std::string_view name, const binding& value,
                              const actor_interface& expected) {
  if (is_usable(value, expected))
    return {};
  const auto& traits = *value.traits;
  bool is_running = value.state == child_state::running;
  if (traits.is_supervisor || (is_running && !traits.interface))
    return util::error{errc::wrong_type, "{} is a {}, which has no handle",
                       quote(name),
                       traits.is_supervisor ? "supervisor" : "task"};
  if (traits
        .interface && !detail::includes_interface(*traits.interface, expected))
    return util::error{
      errc::wrong_type,
      "{} does not accept all messages of the requested handle type",
      quote(name)};
  if (!is_running)
    return make_unavailable_error(name, value);
  return util::error{errc::unavailable,
                     "{} has just exited, or its node is unreachable",
                     quote(name)};
}

name_table::name_table(caf::actor_system& system, resolver resolve_remote,
                       log_sink log)
  : resolve_remote_(std::move(resolve_remote)),
    refs_(std::make_unique<ref_table>(system, std::move(log))) {}

name_table::~name_table() {
  // Refs may outlive the table, and must not use its log then.
  refs_->get_services().drops->close();
}

void name_table::set_lease(duration lease) {
  std::scoped_lock guard{mutex_};
  default_wait_ = compute_default_wait(lease);
}

ref_drop_counts name_table::get_ref_drop_counts() const {
  return refs_->get_services().drops->get_counts();
}

caf_compat::handle name_table::find(std::string_view name,
                                    const actor_interface& expected,
                                    caf::error& error) {
  {
    std::shared_lock guard{mutex_};
    if (const auto* found = entries_.find(name);
        found != nullptr && is_usable(found->value, expected))
      return found->value.handle;
  }
  std::scoped_lock guard{mutex_};
  auto* found = entries_.find(name);
  if (found != nullptr)
    resolve_handle(found->value);
  error = to_caf_error(found == nullptr
                         ? make_unknown_name_error(name)
                         : get_binding_error(name, found->value, expected));
  return error ? nullptr : found->value.handle;
}

caf::expected<name_info> name_table::whereis(std::string_view name) const {
  std::shared_lock guard{mutex_};
  const auto* found = entries_.find(name);
  if (found == nullptr)
    return to_caf_error(make_unknown_name_error(name));
  if (found->value.state != child_state::running)
    return to_caf_error(make_unavailable_error(name, found->value));
  return make_name_info(name, found->value);
}

name_list name_table::list(std::string_view prefix) const {
  name_list result;
  std::shared_lock guard{mutex_};
  entries_.for_each([&](const entry& item) {
    if (item.value.state == child_state::running
        && !item.value.traits->is_supervisor && item.name.starts_with(prefix))
      result.names.push_back(make_name_info(item.name, item.value));
  });
  guard.unlock();
  std::ranges::sort(result.names, {}, &name_info::name);
  return result;
}

std::vector<std::string> name_table::list_live_names() const {
  std::vector<std::string> result;
  std::shared_lock guard{mutex_};
  entries_.for_each([&](const entry& item) {
    if (supervision::has_instance(item.value.state)
        && !item.value.traits->is_supervisor)
      result.push_back(item.name);
  });
  guard.unlock();
  std::ranges::sort(result);
  return result;
}

caf::expected<handle> name_table::get_ref(std::string_view name,
                                          const actor_interface& expected,
                                          ref_options options, bool is_shared) {
  if (options.wait < duration::zero() && options.wait != ref_options::automatic)
    return to_caf_error(util::error{
      errc::invalid_argument, "ref_options::wait must not be negative, got {}",
      to_string(options.wait)});
  std::unique_lock guard{mutex_};
  if (options.wait == ref_options::automatic)
    options.wait = default_wait_;
  auto* found = entries_.find(name);
  if (found != nullptr) {
    resolve_handle(found->value);
    if (auto error = get_binding_error(name, found->value, expected);
        error.code == errc::wrong_type)
      return to_caf_error(error);
  } else if (!resolve_remote_) {
    return to_caf_error(make_unknown_name_error(name));
  }
  if (is_shared)
    if (auto existing = refs_->find_ref(name, expected, options))
      return existing;
  auto created =
    refs_->create_ref(name, found != nullptr ? &found->value : nullptr,
                      expected, options, is_shared);
  auto evicted = refs_->collect_garbage();
  guard.unlock();
  for (const auto& proxy : evicted)
    proxy->close(to_caf_error(util::error{
      errc::unknown_name, "the ref has ended, since its name does not "
                          "exist and only other nodes hold it"}));
  return created;
}

const binding_traits* name_table::intern(binding_traits traits) {
  std::scoped_lock guard{mutex_};
  return &*traits_.insert(std::move(traits)).first;
}

void name_table::set(std::string_view name, binding value) {
  // The old handle is dropped outside the lock: it may be an actor's last.
  change next{name, std::move(value)};
  std::scoped_lock guard{mutex_};
  next.index = entries_.find_index(name);
  apply_change(next);
}

void name_table::set(std::span<change> changes) {
  std::scoped_lock guard{mutex_};
  for (auto& item : changes)
    apply_change(item);
}

void name_table::apply_change(change& next) {
  auto& [name, value, index] = next;
  if (is_closed_)
    return;
  if (index == util::invalid_index)
    index = entries_.insert({std::string{name}, {}});
  auto& current = entries_[index].value;
  // Between two instances, the previous instance's interface is assumed.
  if (value.state != child_state::running
      && !value.traits->interface && current.traits->interface)
    value.traits = current.traits;
  std::swap(current, value);
  update_refs(name, current);
}

void name_table::erase(std::string_view name) {
  binding previous;
  std::scoped_lock guard{mutex_};
  previous = extract_binding(name, entries_.find_index(name), false);
}

void name_table::erase(change last, bool may_be_recreated) {
  std::scoped_lock guard{mutex_};
  update_refs(last.name, last.value);
  last.value = extract_binding(
    last.name, is_closed_ ? util::invalid_index : last.index, may_be_recreated);
}

binding name_table::extract_binding(std::string_view name,
                                    util::slot_index index,
                                    bool may_be_recreated) {
  static const util::shared_string reason{"the name is no longer registered"};
  if (refs_->has_refs(name)) {
    // On a node, an erased name may be registered again.
    binding erased{.state = may_be_recreated || resolve_remote_
                              ? child_state::pending
                              : child_state::stopped,
                   .reason = reason};
    refs_->update_refs(name, erased, false);
  }
  return index == util::invalid_index ? binding{}
                                      : entries_.extract(index).value;
}

void name_table::relink(std::string_view node) {
  std::scoped_lock guard{mutex_};
  entries_.for_each([&](entry& item) {
    if (item.value.remote_id != 0 && item.value.traits->node == node) {
      item.value.handle = nullptr;
      update_refs(item.name, item.value);
    }
  });
}

void name_table::close(const caf::error& reason) {
  std::unique_lock guard{mutex_};
  is_closed_ = true;
  auto entries = std::exchange(entries_, {});
  auto proxies = refs_->extract_all();
  auto resolve_remote = std::exchange(resolve_remote_, nullptr);
  guard.unlock();
  for (const auto& proxy : proxies)
    proxy->close(reason);
  refs_->get_services().requests->close(reason);
  refs_->get_services().drops->close();
}

util::error name_table::make_unknown_name_error(std::string_view name) const {
  if (is_closed_)
    return util::error{
      errc::not_running,
      "{} cannot be looked up: its supervisor or node has stopped",
      quote(name)};
  return util::error{errc::unknown_name, "name {} is not registered",
                     quote(name)};
}

void name_table::resolve_handle(binding& value) {
  if (!value.handle && value.remote_id != 0)
    value.handle = resolve_remote_(value);
}

void name_table::update_refs(std::string_view name, binding& value) {
  if (!refs_->has_refs(name))
    return;
  resolve_handle(value);
  refs_->update_refs(name, value, true);
}

} // namespace swactor::runtime
