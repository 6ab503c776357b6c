#pragma once

// CAF 1 sends with `mail`, and CAF 0.17 with `send` and `request`. The samples
// build on both; your own program needs only the spelling of its CAF.

#include <caf/all.hpp>

namespace portable {

inline constexpr std::chrono::seconds timeout{30};

#if CAF_MAJOR_VERSION >= 1

auto request(auto& self, const auto& to, auto... content) {
  return self->mail(content...).request(to, timeout);
}

void send_delayed(auto& self, caf::timespan delay, auto... content) {
  self->mail(content...).delay(delay).send(self);
}

#else

auto request(auto& self, const auto& to, auto... content) {
  return self->request(to, timeout, content...);
}

void send_delayed(auto& self, caf::timespan delay, auto... content) {
  self->delayed_send(self, delay, content...);
}

#endif

} // namespace portable
