#include "coordination/etcd/file_watcher.hpp"

#include "util/error.hpp"

#include <array>
#include <condition_variable>
#include <fstream>
#include <utility>

namespace swactor::coordination::etcd {

namespace {

constexpr std::chrono::milliseconds file_poll_interval{500};

/// Changes beyond this offset are not detected.
constexpr size_t max_watched_bytes = size_t{4} << 20;

} // namespace

file_watcher::file_watcher(std::vector<std::filesystem::path> paths,
                           std::function<void()> load)
  : paths_(std::move(paths)), load_(std::move(load)) {
  std::erase(paths_, std::filesystem::path{});
  // Reading first means that a change during `load_` causes another reload.
  contents_ = read_contents();
  load_();
  if (!paths_.empty())
    thread_ =
      std::jthread{[this](const std::stop_token& stop) { poll_files(stop); }};
}

std::string file_watcher::get_error_suffix() const {
  std::scoped_lock lock{mutex_};
  return error_suffix_;
}

std::vector<std::string> file_watcher::read_contents() const {
  std::vector<std::string> result;
  for (const auto& path : paths_) {
    auto& bytes = result.emplace_back();
    std::array<char, 4096> buffer{};
    for (std::ifstream input{path};
         input && bytes.size() < max_watched_bytes;) {
      input.read(buffer.data(), buffer.size());
      bytes.append(buffer.data(), static_cast<size_t>(input.gcount()));
    }
  }
  return result;
}

void file_watcher::poll_files(const std::stop_token& stop) {
  std::condition_variable_any timer;
  std::unique_lock lock{mutex_};
  while (!timer.wait_for(lock, stop, file_poll_interval,
                         [&stop] { return stop.stop_requested(); })) {
    lock.unlock();
    std::string suffix;
    try {
      if (auto previous = std::exchange(contents_, read_contents());
          previous != contents_ || !error_suffix_.empty())
        load_();
    } catch (...) {
      suffix = "; reload failed: " + util::get_current_exception_message();
    }
    lock.lock();
    error_suffix_ = std::move(suffix);
  }
}

} // namespace swactor::coordination::etcd
