#pragma once

#include "swactor/options.hpp"
#include "swactor/policy/strategies.hpp"

#include <memory>

namespace swactor {

class factory;
class supervisor_spec;

/// Describes a child: an actor, a task or a nested supervisor. Building one
/// starts nothing, and copies are cheap. `child_options` explains the setters.
class child_spec {
public:
  child_spec();

  /// A child of the registered type that `options` names.
  child_spec(std::string name, child_options options);

  /// A child with its own factory, which therefore runs only in this process.
  child_spec(std::string name, std::shared_ptr<const factory> code);

  /// A nested supervisor.
  child_spec(supervisor_spec nested, child_options options = {});

  child_spec& code(std::shared_ptr<const factory> value);
  child_spec& args(arguments values);
  child_spec& restart(restart_type type);
  child_spec& significant(bool value = true);
  child_spec& max_restarts(uint32_t count);
  child_spec& shutdown(duration deadline);
  child_spec& stuck_after(duration deadline);
  child_spec& ready_within(duration deadline);
  child_spec& health(health_check check = {});
  child_spec& intensity(uint32_t restarts, duration within);
  child_spec& backoff(swactor::backoff policy);
  child_spec& failover(swactor::failover mode);
  child_spec& require(std::string constraint);
  child_spec& prefer(std::string constraint);
  child_spec& resource(std::string name, int64_t amount);
  child_spec& replicas(uint32_t count);
  child_spec& spread(std::string label);
  child_spec& max_per_node(uint32_t count);

  /// Returns a copy with another name.
  child_spec named(std::string name) const;

  const std::string& name() const noexcept {
    return name_;
  }

  const child_options& options() const noexcept {
    return *body_->options;
  }

  std::shared_ptr<const child_options> shared_options() const noexcept {
    return body_->options;
  }

  const std::shared_ptr<const factory>& code() const noexcept {
    return body_->code;
  }

  /// Returns the nested supervisor, if this child is one.
  const supervisor_spec* supervisor() const noexcept {
    return body_->supervisor.get();
  }

private:
  friend class supervisor_spec;

  /// Copy-on-write: copies share the body, and bodies share the options.
  struct body {
    std::shared_ptr<child_options> options;
    std::shared_ptr<const factory> code{};
    std::shared_ptr<const supervisor_spec> supervisor{};

    bool operator==(const body&) const = default;
  };

  static const body& get_empty_body();

  body& get_mutable_body();
  child_options& get_mutable_options();

  std::string name_;
  std::shared_ptr<body> body_;
};

/// Describes a supervisor and its children. Building one starts nothing.
class supervisor_spec {
public:
  explicit supervisor_spec(std::string name, supervisor_options options = {})
    : name_(std::move(name)), options_(std::move(options)) {}

  /// Chooses a built-in or registered strategy.
  supervisor_spec& strategy(std::string_view name, arguments parameters = {});

  supervisor_spec& intensity(uint32_t restarts, duration within);
  supervisor_spec& backoff(swactor::backoff policy);
  supervisor_spec& auto_shutdown(swactor::auto_shutdown when);

  /// Appends a child. Children start in this order and stop in reverse.
  supervisor_spec& child(child_spec spec);

  /// Makes this a pool: it starts empty, adds copies of `model`, removes
  /// children that have exited, and stops its children in parallel.
  supervisor_spec& pool(child_spec model);

  const std::string& name() const noexcept {
    return name_;
  }

  const supervisor_options& options() const noexcept {
    return options_;
  }

  const std::vector<child_spec>& children() const noexcept {
    return children_;
  }

  const std::optional<child_spec>& pool_model() const noexcept {
    return pool_model_;
  }

private:
  std::string name_;
  supervisor_options options_;
  std::vector<child_spec> children_;
  std::optional<child_spec> pool_model_;
};

/// Describes a child of a registered type, which any node that knows the type
/// can run.
child_spec child_of_type(std::string name, std::string type);

} // namespace swactor
