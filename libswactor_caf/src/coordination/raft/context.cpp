#include "coordination/raft/context.hpp"

#include "coordination/coordinator.hpp"
#include "util/codec.hpp"
#include "util/error.hpp"

#include <format>

namespace swactor::coordination::raft {

context::context(raft_settings initial_settings, raft_io& io_backend,
                 observer& listener)
  : settings(std::move(initial_settings)), io(io_backend), events(listener) {
  // Two incarnations must not draw the same disk id, even with equal seeds.
  auto seed_text = std::format("{} {} {}", settings.seed, self.name,
                               std::to_underlying(self.incarnation));
  std::seed_seq seeds(seed_text.begin(), seed_text.end());
  engine_.seed(seeds);
  owner = {
    settings.cluster_name, self.name, disk_id{generate_nonzero_random()}, {}};
}

uint64_t context::generate_nonzero_random() {
  return std::max<uint64_t>(engine_(), 1);
}

duration context::generate_random_duration(duration min, duration max) {
  return min + duration(engine_() % ((max - min).count() + 1));
}

cluster_id context::generate_cluster_id(uint64_t min_timestamp_us) {
  uint64_t elapsed_us = (now - start_time) / std::chrono::microseconds{1};
  return {std::max(settings.wall_time_us + elapsed_us, min_timestamp_us + 1),
          generate_nonzero_random()};
}

void context::run_in_background(std::function<void()> work,
                                std::function<void()> on_done) {
  auto error = std::make_shared<util::error>();
  io.run_in_background(
    [work = std::move(work), error] {
      try {
        work();
      } catch (...) {
        *error = util::error{errc::storage, "cannot build a snapshot: {}",
                             util::get_current_exception_message()};
      }
    },
    [this, on_done = std::move(on_done), error](time_point time) {
      run_event(time, [&] {
        if (*error)
          throw util::error_exception{*error};
        on_done();
      });
    });
}

envelope context::make_envelope(message body, disk_id to) const {
  return {self.incarnation, cluster, owner.disk, to, std::move(body)};
}

void context::send(const std::string& to, message body, disk_id disk) {
  auto outgoing = make_envelope(std::move(body), disk);
  if (to == self.name)
    loopback.push_back(std::move(outgoing));
  else
    io.send(to, util::encode(outgoing));
}

} // namespace swactor::coordination::raft
