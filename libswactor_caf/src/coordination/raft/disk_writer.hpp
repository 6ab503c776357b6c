#pragma once

#include "coordination/raft/log_file.hpp"
#include "util/error.hpp"
#include "util/task_thread.hpp"

#include <future>
#include <optional>

namespace swactor::coordination::raft {

/// Writes a voter's log on one thread and compacts it on a second, so that
/// heartbeats never wait for the disk and appends never wait for a snapshot. On
/// a non-voter it accesses no file.
class disk_writer {
public:
  /// @param on_written Called on the writer thread after each write, and when a
  ///         compaction fails. It is not called again after an error.
  disk_writer(std::filesystem::path directory,
              std::function<void(util::error)> on_written)
    : directory_(std::move(directory)), on_written_(std::move(on_written)) {}

  disk_writer(const disk_writer&) = delete;

  disk_writer& operator=(const disk_writer&) = delete;

  ~disk_writer();

  /// Locks and reads the log, if there is one or this node may bootstrap one.
  /// @throws error_exception
  std::vector<std::string> read(bool may_bootstrap);

  void write(disk_write change);

  /// Runs `work` on the background thread, which also compacts.
  void run_in_background(util::task_thread::task work) {
    background_.post(std::move(work));
  }

private:
  /// Runs `work` on the writer thread, and reports an exception to
  /// `on_written_`.
  void post_to_writer(util::task_thread::task work);

  void write_with_retry(const disk_write& change);
  void start_compaction(disk_write change);
  void finish_compaction();

  std::filesystem::path directory_;
  std::function<void(util::error)> on_written_;
  std::atomic<bool> is_stopping_ = false;

  // Accessed only by the writer thread.
  std::optional<log_file> file_;
  /// Valid while a compaction is in progress.
  std::future<log_file::temporary_file> compaction_;
  bool has_failed_ = false;

  util::task_thread background_;
  util::task_thread writer_;
};

} // namespace swactor::coordination::raft
