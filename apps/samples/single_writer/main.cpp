// One writer in the cluster, and a store that enforces it. A lease stops a
// writer that is partitioned, but not one that is paused during a write and
// then resumes. Only the store can reject that write, by its fencing token.

#include <caf/all.hpp>
#include <swactor/program/node_main.hpp>

#include <sys/file.h>

#include <fstream>
#include <iostream>
#include <syncstream>

/// A stand-in for a database. It appends `text` unless it has seen a larger
/// token. A file lock makes the check and the write atomic.
bool store(const std::filesystem::path& file, swactor::fencing_token token,
           const std::string& text) {
  std::unique_ptr<FILE, int (*)(FILE*)> lock{fopen(file.c_str(), "a"), fclose};
  if (!lock || flock(fileno(lock.get()), LOCK_EX) != 0)
    throw std::system_error{errno, std::generic_category(), file.string()};
  uint64_t largest = 0;
  std::ifstream records{file};
  for (std::string record; std::getline(records, record);)
    largest = std::stoull(record);
  if (number(token) < largest)
    return false;
  std::ofstream output{file, std::ios::app};
  output.exceptions(std::ios::failbit | std::ios::badbit);
  output << number(token) << ' ' << swactor::printable(text) << std::endl;
  return true;
}

void log_text(std::string_view what, std::string_view text) {
  std::osyncstream{std::cerr} << what << swactor::quote(text) << '\n';
}

/// Stores each text that it is sent.
caf::behavior writer(caf::event_based_actor*, const swactor::child_context& me,
                     const std::filesystem::path& file) {
  // Writing the new token first fences out all earlier writers.
  if (!store(file, me.token(), "opened by " + me.node()))
    throw std::runtime_error{"the store has seen a later writer"};
  return {
    [=](const std::string& text) -> std::string {
      log_text("writing ", text);
      if (store(file, me.token(), text))
        return "stored";
      log_text("the store has refused the stale token of ", text);
      throw std::runtime_error{"the store has seen a later writer"};
    },
  };
}

int main(int argc, char** argv) {
  swactor::factories types;
  // It blocks on the store, so it gets a thread of its own.
  types.add<caf::detached>("writer", writer, swactor::this_child,
                           swactor::from_args<std::filesystem::path>("store"));
  // A node whose child outlasts the lease ends its process, unless it is told
  // otherwise. With a store that checks tokens, it need not.
  swactor::program_options options;
  options.node.on_lease_overrun = [] {};
  return swactor::node_main(argc, argv, types, options);
}
