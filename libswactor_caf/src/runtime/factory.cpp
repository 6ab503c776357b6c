#include "swactor/factory.hpp"

#include "runtime/error.hpp"

namespace swactor::detail {

namespace {

class task_factory final : public factory {
public:
  task_factory(task_body body, bool needs_current_names)
    : body_(std::move(body)), needs_current_names_(needs_current_names) {}

  caf::error run(const child_context& context,
                 const std::stop_token& stop) const override {
    return body_(context, stop);
  }

  bool needs_current_names() const noexcept override {
    return needs_current_names_;
  }

private:
  task_body body_;
  bool needs_current_names_;
};

class probed_factory final : public factory {
public:
  probed_factory(factory_ptr wrapped, caf::message request)
    : wrapped_(std::move(wrapped)), request_(std::move(request)) {}

  const actor_interface* accepts() const noexcept override {
    return wrapped_->accepts();
  }

  caf::strong_actor_ptr make(const child_context& context,
                             caf::actor_config& config) const override {
    return wrapped_->make(context, config);
  }

  caf::message probe() const override {
    return request_;
  }

  bool needs_current_names() const noexcept override {
    return wrapped_->needs_current_names();
  }

private:
  factory_ptr wrapped_;
  caf::message request_;
};

} // namespace

void throw_lookup_error(const caf::error& error) {
  throw util::error_exception{
    runtime::from_caf_error(error, errc::unknown_name)};
}

factory_ptr make_task_factory(task_body body, bool needs_current_names) {
  return std::make_shared<task_factory>(std::move(body), needs_current_names);
}

factory_ptr add_probe(factory_ptr wrapped, caf::message request) {
  // A task takes no messages. `factories::resolve` rejects its health check.
  if (!wrapped || wrapped->accepts() == nullptr)
    return wrapped;
  return std::make_shared<probed_factory>(std::move(wrapped),
                                          std::move(request));
}

} // namespace swactor::detail
