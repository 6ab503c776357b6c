// The single-process workloads that have an OTP equivalent.

#include "caf_compat/core.hpp"
#include "supervisor_under_test.hpp"

namespace swactor::bench {

supervisor_spec make_unlimited_supervisor(std::string name) {
  supervisor_spec spec{std::move(name)};
  spec.intensity(100'000'000, std::chrono::seconds{1}).backoff(backoff::none());
  return spec;
}

supervisor_under_test make_supervisor(client& self, supervisor_kind kind,
                                      size_t child_count) {
  auto spec = make_unlimited_supervisor("bench");
  auto factory = actor_factory(worker, caf_compat::handle{self.ctrl()});
  if (kind == supervisor_kind::pool)
    spec.pool(child("worker", factory));
  else if (kind != supervisor_kind::one_for_one)
    spec.strategy(kind == supervisor_kind::one_for_all ? one_for_all
                                                       : rest_for_one);
  for (size_t i = 0; i < child_count; ++i)
    spec.child(child(std::to_string(i), factory));
  auto owner = std::make_shared<supervisor>(
    require_value(supervisor::launch(self.system(), std::move(spec))));
  return {caf::actor_cast<handle>(owner->handle()),
          caf::make_message(add_child_atom_v, child_spec{}), owner};
}

namespace {

using continuation = client::continuation;

/// The state of one run. All members are called inside the client actor.
class local_run {
public:
  local_run(supervisor_factory factory, supervisor_kind kind, size_t size)
    : factory_(factory), kind_(kind), size_(size) {}

  /// One child fails `size` times sequentially.
  void run_restart(client& self) {
    start_children(self, 1, [&] {
      measure_restarts(self, size_, 1, [&] {
        stop_and_finish(self, {{"p50_us", get_percentile(samples_, 50)},
                               {"p99_us", get_percentile(samples_, 99)}});
      });
    });
  }

  /// One of `size` children fails, and all restart.
  void run_group(client& self) {
    start_children(self, size_, [&] {
      measure_restarts(self, 21, size_, [&] {
        stop_and_finish(self, {{"p50_ms", get_percentile(samples_, 50) / 1e3}});
      });
    });
  }

  /// All `size` children fail at once.
  void run_storm(client& self) {
    start_children(self, size_, [&] {
      auto victims = std::exchange(self.children, {});
      watch_ = {};
      for (const auto& victim : victims)
        self.fail_child(victim);
      victims.clear();
      self.wait_for_children(size_, [&] {
        stop_and_finish(self, {{"total_ms", watch_.get_elapsed_ms()}});
      });
    });
  }

  void run_start_and_stop(client& self) {
    auto resident_before = get_resident_bytes();
    watch_ = {};
    start_children(self, size_, [&, resident_before] {
      auto start_ms = watch_.get_elapsed_ms();
      auto bytes =
        (get_resident_bytes() - resident_before) / static_cast<double>(size_);
      self.children.clear();
      watch_ = {};
      self.stop(supervisor_.actor, [&, start_ms, bytes] {
        self.finish({{"start_ms", start_ms},
                     {"stop_ms", watch_.get_elapsed_ms()},
                     {"bytes_per_child", bytes}});
      });
    });
  }

private:
  void start_children(client& self, size_t count, continuation next) {
    supervisor_ =
      factory_(self, kind_, kind_ == supervisor_kind::pool ? 0 : count);
    if (kind_ != supervisor_kind::pool)
      return self.wait_for_children(count, std::move(next));
    auto add_child = [&](const continuation& continue_loop) {
      ++added_count_;
      self.send_request<std::string>(
        supervisor_.actor, supervisor_.add_request, [this, &continue_loop] {
          client_->wait_for_children(added_count_, std::ref(continue_loop));
        });
    };
    client_ = &self;
    self.repeat(count, add_child, std::move(next));
  }

  /// Fails the first child `round_count` times. Each round lasts until
  /// `restart_count` children have restarted.
  void measure_restarts(client& self, size_t round_count, size_t restart_count,
                        continuation next) {
    samples_.reserve(round_count);
    auto run_round = [&, restart_count](const continuation& continue_loop) {
      auto victim = std::move(self.children.front());
      self.children.clear();
      watch_ = {};
      self.fail_child(victim);
      self.wait_for_children(restart_count, [this, &continue_loop] {
        samples_.push_back(watch_.get_elapsed_us());
        continue_loop();
      });
    };
    self.repeat(round_count, run_round, std::move(next));
  }

  void stop_and_finish(client& self, results measured) {
    self.stop(supervisor_.actor, [&self, measured] { self.finish(measured); });
  }

  supervisor_factory factory_;
  supervisor_kind kind_;
  size_t size_;
  supervisor_under_test supervisor_;
  client* client_ = nullptr;
  size_t added_count_ = 0;
  stopwatch watch_;
  std::vector<double> samples_;
};

workload make_workload(std::string_view name, std::string_view summary,
                       void (local_run::*scenario)(client&),
                       supervisor_kind kind) {
  auto bind_factory = [scenario, kind](supervisor_factory factory) {
    return [=](caf::actor_system& system, size_t size) {
      local_run state{factory, kind, size};
      return client::run_script(system,
                                [&](client& self) { (state.*scenario)(self); });
    };
  };
  workload result{name, summary, bind_factory(make_supervisor)};
  if (kind != supervisor_kind::rest_for_one)
    result.run_baseline = bind_factory(make_baseline_supervisor);
  return result;
}

} // namespace

std::vector<workload> get_local_workloads() {
  return {
    make_workload("restart", "one child fails N times in turn",
                  &local_run::run_restart, supervisor_kind::one_for_one),
    make_workload("storm", "N children fail at once", &local_run::run_storm,
                  supervisor_kind::one_for_one),
    make_workload("dynamic_storm", "N children of a pool fail at once",
                  &local_run::run_storm, supervisor_kind::pool),
    make_workload("group", "one of N children fails under one_for_all",
                  &local_run::run_group, supervisor_kind::one_for_all),
    make_workload("rest", "the first of N children fails under rest_for_one",
                  &local_run::run_group, supervisor_kind::rest_for_one),
    make_workload("static", "N children start in order, and stop",
                  &local_run::run_start_and_stop, supervisor_kind::one_for_one),
    make_workload("dynamic", "N children join a pool one by one, and stop",
                  &local_run::run_start_and_stop, supervisor_kind::pool),
  };
}

} // namespace swactor::bench
