#include "node/kill_timer.hpp"

#include "util/error.hpp"

#include <unistd.h>

#include <csignal>
#include <system_error>

namespace swactor::node_impl {

bool kill_timer::can_kill_this_process() {
  return getpid() != 1;
}

kill_timer::kill_timer() {
  if (!can_kill_this_process())
    throw util::error_exception{
      errc::invalid_config,
      "cluster.fencing = \"kill\" cannot end process 1 of a "
      "container; run the program under an init process, such as "
      "that of `docker run --init`"};
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  if (timer_create(CLOCK_BOOTTIME, &event, &id_) != 0)
    throw util::error_exception{
      errc::start_failed,
      "cannot create the timer for cluster.fencing = \"kill\": {}",
      std::generic_category().message(errno)};
}

kill_timer::~kill_timer() {
  timer_delete(id_);
}

void kill_timer::set_deadline(time_point deadline) {
  using namespace std::chrono_literals;
  itimerspec timer_spec{};
  if (auto time = deadline.time_since_epoch(); deadline != never)
    timer_spec.it_value = {time / 1s, time % 1s / 1ns};
  timer_settime(id_, TIMER_ABSTIME, &timer_spec, nullptr);
}

} // namespace swactor::node_impl
