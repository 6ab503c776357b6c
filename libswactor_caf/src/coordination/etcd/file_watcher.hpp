#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace swactor::coordination::etcd {

/// Reloads files when their contents change. It polls twice a second on its own
/// thread, so that a stalled disk delays no request.
class file_watcher {
public:
  /// @param paths Empty paths are ignored.
  /// @param load Reads the files. It runs once in the constructor, which passes
  ///             on its exception, and afterwards on the watcher's thread,
  ///             where it is repeated until it no longer throws.
  file_watcher(std::vector<std::filesystem::path> paths,
               std::function<void()> load);

  /// Returns "; " and the error of the last reload, or an empty string.
  std::string get_error_suffix() const;

private:
  std::vector<std::string> read_contents() const;
  void poll_files(const std::stop_token& stop);

  std::vector<std::filesystem::path> paths_;
  std::function<void()> load_;
  std::vector<std::string> contents_;
  mutable std::mutex mutex_;
  /// Only the watcher's thread writes it, under `mutex_`.
  std::string error_suffix_;
  /// Declared last, so that it is joined first.
  std::jthread thread_;
};

} // namespace swactor::coordination::etcd
