#include "swactor/program/node_main.hpp"

#include "cli/node_flags.hpp"
#include "cli/signal_handlers.hpp"
#include "config/writer.hpp"
#include "node/kill_timer.hpp"
#include "node/node_context.hpp"
#include "node/recovery.hpp"
#include "runtime/error.hpp"
#include "security/tls_check.hpp"
#include "swactor/load_config.hpp"
#include "util/error.hpp"

#include <format>

#if SWACTOR_WITH_HTTP
#  include "swactor/http/monitor.hpp"
#endif

#include <caf/actor_system_config.hpp>

#include <condition_variable>
#include <iostream>
#include <thread>

namespace swactor::cli {

namespace {

constexpr std::string_view exit_code_help = R"(

On SIGTERM or SIGINT it moves its children elsewhere, and exits with 0. It exits
with 2 for a bad command line or config, and with 1 if it cannot start or go on.
)";

/// How long the program's own code may keep running after the node has stopped.
constexpr duration exit_timeout = std::chrono::seconds{10};

void throw_if_error(const caf::error& error) {
  if (error)
    throw util::error_exception{
      runtime::from_caf_error(error, errc::start_failed)};
}

template <class Value>
Value value_or_throw(caf::expected<Value> result) {
  if (!result)
    throw_if_error(result.error());
  return std::move(*result);
}

/// Logs `text`, and ends the process without running destructors.
[[noreturn]] void exit_with_error(util::log_queue& log, std::string_view text) {
  log.write(log_level::error, text);
  log.flush();
  std::_Exit(exit_code::failure);
}

/// Exits the process unless the returned thread is destroyed within
/// `exit_timeout`.
std::jthread start_exit_watchdog(util::log_queue& log) {
  return std::jthread{[&log](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock{mutex};
    std::condition_variable_any{}.wait_for(lock, stop, exit_timeout,
                                           [] { return false; });
    if (stop.stop_requested())
      return;
    exit_with_error(log,
                    std::format("the program's own actors or code still run {} "
                                "after the node has stopped",
                                to_string(exit_timeout)));
  }};
}

int get_exit_code(const util::error& error) {
  if (!error)
    return exit_code::ok;
  bool is_usage_error = error.code == errc::invalid_argument
                        || error.code == errc::invalid_config
                        || error.code == errc::invalid_spec;
  return is_usage_error ? exit_code::usage : exit_code::failure;
}

/// Owns a running node and its actor system.
class node_runner {
public:
  node_runner(node_config config, factories types,
              const program_options& options, util::log_queue& log)
    : options_(options), log_(log), system_(*options.caf_config) {
#if SWACTOR_WITH_HTTP
    if (config.http)
      monitor_ = value_or_throw(http::monitor::open(config));
#endif
    node_.emplace(value_or_throw(
      node::start(system_, std::move(config), std::move(types), options.node)));
#if SWACTOR_WITH_HTTP
    if (monitor_) {
      monitor_->serve(node_->control());
      log_.write(log_level::info,
                 std::format("the dashboard is at {}", monitor_->url()));
    }
#endif
  }

  /// Waits until the node has stopped, and returns the exit code.
  int wait_until_stopped() {
    std::jthread user_thread{[this] { run_user_code(); }};
    std::jthread signal_thread{[this] {
      signal_handlers::wait_for_stop_request();
      node_->request_stop();
      stop_source_.request_stop();
    }};
    auto error = node_->wait();
    watchdog_ = start_exit_watchdog(log_);
    signal_handlers::request_stop();
    // The destructor of the actor system would wait forever for a stuck actor.
    if (error == errc::stuck)
      exit_with_error(log_, describe(error));
    if (error)
      log_.write(log_level::error, describe(error));
    user_thread.join();
    if (error)
      return get_exit_code(runtime::from_caf_error(error, errc::not_running));
    return has_user_code_failed_ ? exit_code::failure : exit_code::ok;
  }

private:
  void run_user_code() try {
    if (options_.beside)
      options_.beside(system_, *node_, stop_source_.get_token());
  } catch (...) {
    log_.write(log_level::error,
               std::format("program_options::beside has failed: {}",
                           util::get_current_exception_message()));
    has_user_code_failed_ = true;
    node_->request_stop();
  }

  const program_options& options_;
  util::log_queue& log_;
  std::stop_source stop_source_;
  bool has_user_code_failed_ = false;
  std::jthread watchdog_;
  caf::actor_system system_;
#if SWACTOR_WITH_HTTP
  std::optional<http::monitor> monitor_;
#endif
  std::optional<node> node_;
};

void check_http(const node_config& config) {
#if SWACTOR_WITH_HTTP
  throw_if_error(http::check(config));
#else
  if (config.http)
    throw util::error_exception{
      errc::invalid_config,
      "node.http: this program was built without SWACTOR_HTTP"};
#endif
}

/// @throws error_exception if the node cannot start.
int check_and_run(const node_flags& flags, factories types,
                  program_options options) {
  auto format = flags.get_log_format();
  auto skipped_voters = flags.get_skipped_voters();
  auto config = value_or_throw(
    load_config(flags.config_file, types, flags.get_overrides()));
  caf::actor_system_config default_caf_config;
  if (options.caf_config == nullptr)
    options.caf_config = &default_caf_config;
  throw_if_error(init(*options.caf_config, config.tls));
  if (config.tls)
    util::value_or_throw(
      security::check_tls(*config.tls, security::tls_role::node));
  check_http(config);
  if (flags.is_check) {
    std::cout << config::to_toml(config);
    return exit_code::ok;
  }
  if (flags.is_recovery) {
    caf::actor_system system{*options.caf_config};
    std::cout << node_impl::recover_cluster(system, config, skipped_voters)
              << '\n';
    return exit_code::ok;
  }
  if (node_impl::needs_kill_timer(config, options.node)
      && !node_impl::kill_timer::can_kill_this_process())
    fork_below_init_process();
  signal_handlers handlers;
  auto log = std::make_shared<util::log_queue>(
    options.node.log ? options.node.log : make_stderr_log(config.name, format));
  options.node.log = util::log_queue::writer{log};
  auto code = node_runner{std::move(config), std::move(types), options, *log}
                .wait_until_stopped();
  log->close();
  return code;
}

} // namespace

} // namespace swactor::cli

namespace swactor {

int node_main(int argc, char** argv, const factories& types,
              program_options options) {
  return node_main(argc, argv, [&types] { return types; }, std::move(options));
}

int node_main(int argc, char** argv,
              const std::function<factories()>& make_types,
              program_options options) {
  using std::filesystem::path;
  auto name = path{argc > 0 ? argv[0] : "node"}.filename().string();
  auto synopsis = std::format("Usage: {} --config FILE [OPTION]...\n\n{}{}",
                              name, options.description, cli::exit_code_help);
  cli::command_line parser{name, synopsis};
  cli::node_flags flags;
  if (options.flags)
    options.flags(parser.visible_options);
  flags.register_options(parser.visible_options);
  if (auto code = parser.parse(argc, argv))
    return *code;
  try {
    auto types = make_types();
    types.paths_start_at(path{flags.config_file}.parent_path());
    return cli::check_and_run(flags, std::move(types), std::move(options));
  } catch (const util::error_exception& error) {
    return parser.fail(cli::get_exit_code(error.get_error()), error.what());
  } catch (const std::exception& exception) {
    return parser.fail(cli::exit_code::failure, exception.what());
  }
}

} // namespace swactor
