// A job queue whose workers run on GPU machines that may vanish at any time.
// The supervisor moves a worker, and the worker resumes from its checkpoint.

#include "portable.hpp"

#include <swactor/program/node_main.hpp>

#include <fstream>
#include <iostream>
#include <syncstream>

using swactor::from_args;

/// The progress of a job, which sums `job * step` over all steps.
struct checkpoint {
  int job = 0;
  int step = 0;
  int sum = 0;
};

/// Assigns jobs, and stores their checkpoints in a file.
class queue : public caf::event_based_actor {
public:
  queue(caf::actor_config& config, const std::filesystem::path& file, int jobs,
        int steps)
    : event_based_actor(config), jobs_(jobs), steps_(steps) {
    std::ifstream records{file};
    std::string worker;
    for (checkpoint progress;
         records >> worker >> progress.job >> progress.step >> progress.sum;) {
      latest_[worker] = progress;
      assigned_count_ = std::max(assigned_count_, progress.job);
    }
    file_.exceptions(std::ios::failbit | std::ios::badbit);
    file_.open(file, std::ios::app);
  }

  caf::behavior make_behavior() override {
    return {
      // A job belongs to a worker's name, which its successor inherits.
      [this](caf::get_atom, const std::string& worker) -> assignment {
        const auto& progress = latest_[worker];
        bool is_busy = progress.job != 0 && progress.step < steps_;
        if (!is_busy && assigned_count_ < jobs_)
          save(worker, {.job = ++assigned_count_});
        return {progress.job, progress.step, progress.sum,
                progress.job != 0 ? steps_ - progress.step : 0};
      },
      [this](caf::put_atom, const std::string& worker, int job, int step,
             int sum) {
        // A lost worker's last message may come after its successor's.
        if (job == latest_[worker].job && step > latest_[worker].step)
          save(worker, {job, step, sum});
      },
    };
  }

private:
  /// A checkpoint, and how many steps are left.
  using assignment = caf::result<int, int, int, int>;

  void save(const std::string& worker, checkpoint progress) {
    file_ << worker << ' ' << progress.job << ' ' << progress.step << ' '
          << progress.sum << std::endl;
    latest_[worker] = progress;
  }

  int jobs_;
  int steps_;
  int assigned_count_ = 0;
  std::map<std::string, checkpoint> latest_;
  std::ofstream file_;
};

/// Processes jobs until none remains. It handles no errors: a failed request
/// ends it, and its successor asks the queue where to resume.
caf::behavior worker(caf::event_based_actor* self,
                     const swactor::child_context& me, const caf::actor& jobs,
                     caf::timespan step_time) {
  auto fetch_job = [=] {
    portable::request(self, jobs, caf::get_atom_v, me.name())
      .then([=](int job, int step, int sum, int remaining) {
        if (remaining == 0)
          return self->quit();
        std::osyncstream{std::cerr} << me.name() << " takes job " << job
                                    << " at step " << step << '\n';
        portable::send_delayed(self, step_time, job, step + 1, sum,
                               remaining - 1);
      });
  };
  fetch_job();
  return {
    [=](int job, int step, int sum, int remaining) {
      sum += job * step;
      portable::request(self, jobs, caf::put_atom_v, me.name(), job, step, sum)
        .then([=] {
          if (remaining == 0)
            return fetch_job();
          portable::send_delayed(self, step_time, job, step + 1, sum,
                                 remaining - 1);
        });
    },
  };
}

int main(int argc, char** argv) {
  swactor::factories types;
  types.add<queue>("queue", from_args<std::filesystem::path>("checkpoints"),
                   from_args<int>("jobs"), from_args<int>("steps"));
  types.add("worker", worker, swactor::this_child, swactor::ref_to("queue"),
            from_args<caf::timespan>("step_time"));
  return swactor::node_main(argc, argv, types);
}
