#include "caf_compat/core.hpp"
#include "caf_compat/exit_trapping_actor.hpp"
#include "supervisor_under_test.hpp"

#include <caf/all.hpp>

#include <deque>

namespace swactor::bench {

namespace {

/// Notifies the supervisor of a child's termination. CAF destroys an attachable
/// only after the actor's state.
class termination_notifier : public caf::attachable {
public:
  termination_notifier(caf_compat::handle supervisor, uint32_t index)
    : supervisor_(std::move(supervisor)), index_(index) {}

  ~termination_notifier() override {
    caf_compat::send(nullptr, supervisor_, caf::make_message(index_), context_);
  }

  void actor_exited(const caf::error&,
                    caf_compat::execution_context* context) override {
    context_ = context;
  }

private:
  caf_compat::handle supervisor_;
  uint32_t index_;
  caf_compat::execution_context* context_ = nullptr;
};

class baseline_supervisor : public caf_compat::exit_trapping_actor {
public:
  baseline_supervisor(caf::actor_config& config, caf_compat::handle client,
                      supervisor_kind kind, size_t child_count)
    : caf_compat::exit_trapping_actor(config),
      client_(std::move(client)),
      kind_(kind),
      children_(child_count) {}

private:
  /// Higher concurrency makes CAF 0.17 slower.
  static constexpr size_t max_concurrent_operations = 256;

  caf::message_handler make_handlers() override {
    start_in_order(0);
    return {
      [this](uint32_t index) { on_child_terminated(index); },
      [this](caf::add_atom) {
        children_.emplace_back();
        start_child(children_.size() - 1,
                    [promise = make_response_promise()]() mutable {
                      promise.deliver(std::string{});
                    });
        return caf::delegated<std::string>{};
      },
    };
  }

  void on_exit_request(const caf::error&) override {
    is_exiting_ = true;
    stop_all();
  }

  template <class Callback>
  void start_child(size_t index, Callback on_started) {
    auto& child = children_[index];
    child = caf::actor_cast<handle>(spawn<caf::lazy_init>(worker, client_));
    child->get()->attach(std::make_unique<termination_notifier>(
      ctrl(), static_cast<uint32_t>(index)));
    ++live_count_;
    auto id = new_request_id(caf::message_priority::normal);
    // Both a response and an error show that the child's initialiser has run.
    add_multiplexed_response_handler(
      id.response_id(),
      caf::behavior{[on_started](caf::error&) mutable { on_started(); },
                    [on_started](caf::ok_atom, std::string&,
                                 caf_compat::handle&,
                                 std::string&) mutable { on_started(); }});
    caf_compat::send(ctrl(), child, caf_compat::make_info_request(), context(),
                     id);
  }

  void start_in_order(size_t index) {
    if (index < children_.size() && !is_stopping_)
      start_child(index, [this, index] { start_in_order(index + 1); });
  }

  void process_restart_queue() {
    for (; !restart_queue_.empty()
           && pending_start_count_ < max_concurrent_operations;
         restart_queue_.pop_front()) {
      ++pending_start_count_;
      start_child(restart_queue_.front(), [this] {
        --pending_start_count_;
        process_restart_queue();
      });
    }
  }

  void stop_all() {
    if (std::exchange(is_stopping_, true))
      return;
    restart_queue_.clear();
    stop_index_ = children_.size();
    for (size_t i = 0;
         i < (kind_ == supervisor_kind::pool ? max_concurrent_operations : 1);
         ++i)
      stop_next();
  }

  void stop_next() {
    while (stop_index_ > 0)
      if (const auto& child = children_[--stop_index_])
        return send_exit(child, caf::exit_reason::user_shutdown);
    if (live_count_ > 0)
      return;
    if (is_exiting_)
      return quit();
    is_stopping_ = false;
    start_in_order(0);
  }

  void on_child_terminated(uint32_t index) {
    children_[index] = nullptr;
    --live_count_;
    if (is_stopping_)
      return stop_next();
    if (kind_ == supervisor_kind::one_for_all)
      return stop_all();
    restart_queue_.push_back(index);
    process_restart_queue();
  }

  void on_exit() override {
    client_ = nullptr;
  }

  caf_compat::handle client_;
  supervisor_kind kind_;
  std::vector<handle> children_;
  std::deque<uint32_t> restart_queue_;
  size_t live_count_ = 0;
  size_t pending_start_count_ = 0;
  size_t stop_index_ = 0;
  bool is_stopping_ = false;
  bool is_exiting_ = false;
};

} // namespace

supervisor_under_test make_baseline_supervisor(client& self,
                                               supervisor_kind kind,
                                               size_t child_count) {
  return {caf::actor_cast<handle>(self.spawn<baseline_supervisor>(
            caf_compat::handle{self.ctrl()}, kind, child_count)),
          caf::make_message(caf::add_atom_v)};
}

} // namespace swactor::bench
