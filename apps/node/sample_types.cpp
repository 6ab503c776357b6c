#include "node/sample_types.hpp"

#include "caf_compat/core.hpp"

#include <format>
#include <fstream>

namespace swactor::cli {

namespace {

using clock = std::chrono::steady_clock;

caf::behavior echo() {
  return {[](std::string& text) { return std::move(text); }};
}

/// Appends a line to a file at its start, at each tick and at its exit. It does
/// not check the lease, so the file records which instances actually ran.
class journal : public caf::event_based_actor {
public:
  struct settings {
    std::filesystem::path path;
    duration tick_interval;
    duration exit_after;
    duration crash_after;
  };

  journal(caf::actor_config& config, settings parameters,
          const child_context& self)
    : event_based_actor(config),
      settings_(std::move(parameters)),
      line_suffix_(std::format(" {} {} {}\n", self.name(), self.node(),
                               number(self.token()))),
      file_(settings_.path, std::ios::app) {
    if (!write_line("start"))
      throw std::system_error{errno, std::generic_category(),
                              "cannot write " + settings_.path.string()};
  }

  caf::behavior make_behavior() override {
    schedule_timer();
    return {
      [this](caf::tick_atom) { on_timer(); },
      [](std::string& text) { return std::move(text); },
    };
  }

  void on_exit() override {
    write_line("stop");
    file_.close();
  }

private:
  duration get_uptime() const {
    return clock::now() - start_time_;
  }

  /// One `write` system call per line lets many journals share a file.
  bool write_line(std::string_view event_name) {
    auto now = duration{clock::now().time_since_epoch()}.count();
    return static_cast<bool>(
      file_ << std::format("{} {}{}", now, event_name, line_suffix_)
            << std::flush);
  }

  void schedule_timer() {
    auto next_time =
      std::min({next_tick_, settings_.exit_after, settings_.crash_after});
    caf_compat::call_after(
      system(), next_time - get_uptime(), [self = address()] {
        caf_compat::send(nullptr, caf::actor_cast<caf_compat::handle>(self),
                         caf::make_message(caf::tick_atom_v));
      });
  }

  void on_timer() {
    auto now = get_uptime();
    if (now >= settings_.crash_after
        && settings_.crash_after <= settings_.exit_after)
      throw std::runtime_error{"crash_after has passed"};
    if (now >= settings_.exit_after)
      return quit();
    if (!write_line("tick"))
      throw std::runtime_error{"cannot write " + settings_.path.string()};
    next_tick_ = now + settings_.tick_interval;
    schedule_timer();
  }

  settings settings_;
  std::string line_suffix_;
  std::ofstream file_;
  clock::time_point start_time_ = clock::now();
  duration next_tick_ = settings_.tick_interval;
};

} // namespace

factories make_sample_types() {
  auto make_journal = [](argument_reader& args) {
    journal::settings parameters{
      args.get<std::filesystem::path>("path"),
      args.get<duration>("every", std::chrono::seconds{1}),
      args.get<duration>("exit_after", forever),
      args.get<duration>("crash_after", forever)};
    if (parameters.tick_interval == duration::zero())
      throw std::invalid_argument{
        "argument 'every' must be more than zero, got 0s"};
    return actor_factory<journal>(std::move(parameters), this_child);
  };
  factories types;
  types.add("echo", echo).add("journal", make_journal);
  return types;
}

} // namespace swactor::cli
