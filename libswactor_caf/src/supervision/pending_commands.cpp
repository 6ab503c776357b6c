#include "supervision/pending_commands.hpp"

#include <utility>

namespace swactor::supervision {

void pending_commands::insert(child& target, awaited_transition transition,
                              command_callback callback) {
  commands_.emplace(target.id, command{std::move(callback), transition});
  target.has_pending_command = true;
}

void pending_commands::complete(child& target, awaited_transition transition,
                                const util::error& result) {
  if (!std::exchange(target.has_pending_command, false))
    return;
  for (auto [entry, end] = commands_.equal_range(target.id); entry != end;) {
    if (entry->second.transition == transition) {
      commands_.extract(entry++).mapped().callback(result);
    } else {
      target.has_pending_command = true;
      ++entry;
    }
  }
}

void pending_commands::acknowledge_start(child& target) {
  if (target.last_start_cause != child::start_cause::boot)
    target.last_start_cause = child::start_cause::restart;
  complete(target, awaited_transition::start);
}

} // namespace swactor::supervision
