#include "caf_compat/monitors.hpp"

#include <caf/actor_registry.hpp>
#include <caf/actor_system.hpp>

#include <atomic>

namespace swactor::caf_compat {

namespace {

/// Selects one `removable_monitor` for `abstract_actor::detach`.
struct monitor_token {
  /// CAF numbers its own token types from 0.
  static constexpr size_t token_type = 0x73776d6f;

  uint64_t id;
};

class removable_monitor : public caf::attachable {
public:
  removable_monitor(uint64_t id, std::function<void()> on_exit)
    : id_(id), on_exit_(std::move(on_exit)) {}

  void actor_exited(const caf::error&, execution_context*) override {
    on_exit_();
  }

  bool matches(const token& selector) override {
    return selector.subtype == monitor_token::token_type
           && static_cast<const monitor_token*>(selector.ptr)->id == id_;
  }

private:
  uint64_t id_;
  std::function<void()> on_exit_;
};

std::atomic<uint64_t> last_monitor_id = 0;

} // namespace

bool is_held_only_by_registry(const handle& actor) {
  return actor && actor->strong_refs == 2
         && actor->home_system->registry().get(actor->id()) != nullptr;
}

uint64_t attach_monitor(const handle& target, std::function<void()> on_exit) {
  auto id = ++last_monitor_id;
  target->get()->attach(
    std::make_unique<removable_monitor>(id, std::move(on_exit)));
  return id;
}

void detach_monitor(const handle& target, uint64_t id) {
  target->get()->detach(monitor_token{id});
}

} // namespace swactor::caf_compat
