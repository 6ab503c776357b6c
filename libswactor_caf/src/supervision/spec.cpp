#include "swactor/spec.hpp"

namespace swactor {

const child_spec::body& child_spec::get_empty_body() {
  static const body empty{std::make_shared<child_options>()};
  return empty;
}

// A non-owning pointer to the empty body avoids reference counting.
child_spec::child_spec()
  : body_(std::shared_ptr<body>{}, const_cast<body*>(&get_empty_body())) {}

child_spec::child_spec(std::string name, child_options options)
  : name_(std::move(name)),
    body_(std::make_shared<body>(
      body{std::make_shared<child_options>(std::move(options))})) {}

child_spec::child_spec(std::string name, std::shared_ptr<const factory> code)
  : name_(std::move(name)),
    body_(
      std::make_shared<body>(body{get_empty_body().options, std::move(code)})) {
}

child_spec::child_spec(supervisor_spec nested, child_options options)
  : child_spec(nested.name(), std::move(options)) {
  body_->supervisor = std::make_shared<supervisor_spec>(std::move(nested));
}

child_spec& child_spec::code(std::shared_ptr<const factory> value) {
  get_mutable_body().code = std::move(value);
  return *this;
}

child_spec& child_spec::args(arguments values) {
  get_mutable_options().args = std::move(values);
  return *this;
}

child_spec& child_spec::restart(restart_type type) {
  get_mutable_options().restart = type;
  return *this;
}

child_spec& child_spec::significant(bool value) {
  get_mutable_options().significant = value;
  return *this;
}

child_spec& child_spec::max_restarts(uint32_t count) {
  get_mutable_options().max_restarts = count;
  return *this;
}

child_spec& child_spec::shutdown(duration deadline) {
  get_mutable_options().shutdown = deadline;
  return *this;
}

child_spec& child_spec::stuck_after(duration deadline) {
  get_mutable_options().stuck_after = deadline;
  return *this;
}

child_spec& child_spec::ready_within(duration deadline) {
  get_mutable_options().ready_within = deadline;
  return *this;
}

child_spec& child_spec::health(health_check check) {
  get_mutable_options().health = check;
  return *this;
}

child_spec& child_spec::intensity(uint32_t restarts, duration within) {
  get_mutable_options().intensity = {restarts, within};
  return *this;
}

child_spec& child_spec::backoff(swactor::backoff policy) {
  get_mutable_options().backoff = policy;
  return *this;
}

child_spec& child_spec::failover(swactor::failover mode) {
  get_mutable_options().failover = mode;
  return *this;
}

child_spec& child_spec::require(std::string constraint) {
  get_mutable_options().requirements.push_back(std::move(constraint));
  return *this;
}

child_spec& child_spec::prefer(std::string constraint) {
  get_mutable_options().preferences.push_back(std::move(constraint));
  return *this;
}

child_spec& child_spec::resource(std::string name, int64_t amount) {
  get_mutable_options().resources[std::move(name)] = amount;
  return *this;
}

child_spec& child_spec::replicas(uint32_t count) {
  get_mutable_options().replicas = count;
  return *this;
}

child_spec& child_spec::spread(std::string label) {
  get_mutable_options().spread = std::move(label);
  return *this;
}

child_spec& child_spec::max_per_node(uint32_t count) {
  get_mutable_options().max_per_node = count;
  return *this;
}

child_spec child_spec::named(std::string name) const {
  child_spec copy;
  copy.name_ = std::move(name);
  copy.body_ = body_;
  return copy;
}

child_spec::body& child_spec::get_mutable_body() {
  if (body_.use_count() != 1)
    body_ = std::make_shared<body>(*body_);
  return *body_;
}

child_options& child_spec::get_mutable_options() {
  auto& options = get_mutable_body().options;
  if (options.use_count() > 1)
    options = std::make_shared<child_options>(*options);
  return *options;
}

supervisor_spec& supervisor_spec::strategy(std::string_view name,
                                           arguments parameters) {
  options_.strategy = name;
  options_.strategy_args = std::move(parameters);
  return *this;
}

supervisor_spec& supervisor_spec::intensity(uint32_t restarts,
                                            duration within) {
  options_.intensity = {restarts, within};
  return *this;
}

supervisor_spec& supervisor_spec::backoff(swactor::backoff policy) {
  options_.backoff = policy;
  return *this;
}

supervisor_spec& supervisor_spec::auto_shutdown(swactor::auto_shutdown mode) {
  options_.auto_shutdown = mode;
  return *this;
}

supervisor_spec& supervisor_spec::child(child_spec spec) {
  // Siblings often differ only by name.
  if (!children_.empty() && *children_.back().body_ == *spec.body_)
    spec.body_ = children_.back().body_;
  children_.push_back(std::move(spec));
  return *this;
}

supervisor_spec& supervisor_spec::pool(child_spec model) {
  pool_model_ = std::move(model);
  return *this;
}

child_spec child_of_type(std::string name, std::string type) {
  child_options options;
  options.type = std::move(type);
  return {std::move(name), std::move(options)};
}

} // namespace swactor
