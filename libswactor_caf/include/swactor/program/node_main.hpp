#pragma once

// A whole node program in one call:
//
//   int main(int argc, char** argv) {
//     return swactor::node_main(argc, argv,
//                               swactor::factories{}.add("trainer", trainer));
//   }

#include "swactor/node.hpp"

#include <stop_token>

namespace boost::program_options {

class options_description;

} // namespace boost::program_options

namespace swactor {

struct program_options {
  /// A sentence for `--help`.
  std::string description = "Runs a node.";

  /// Adds the program's own flags, which are parsed before the node starts.
  std::function<void(boost::program_options::options_description&)> flags{};

  /// The program's own config, with its types and modules. It is passed to
  /// `swactor::init`, and must outlive the call.
  caf::actor_system_config* caf_config = nullptr;

  /// If set, `log` replaces standard error.
  node_options node{};

  /// Runs on a thread of its own once the node has started, which may be before
  /// it has joined. When the node begins to stop, the token asks this to return
  /// and to end the actors that it has spawned. If it throws, the node stops.
  std::function<void(caf::actor_system&, const swactor::node&, std::stop_token)>
    beside{};
};

/// Does all that `swactor-node` does, with these child types, and returns the
/// exit code. It handles SIGINT, SIGTERM, SIGHUP and SIGPIPE, and forks as
/// process 1 of a container, so start no thread before it.
/// Relative paths among `args` start at the config file's directory.
int node_main(int argc, char** argv, const factories& types,
              program_options options = {});

/// Makes the types once the program's own flags are read.
int node_main(int argc, char** argv,
              const std::function<factories()>& make_types,
              program_options options = {});

} // namespace swactor
