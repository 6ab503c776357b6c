#pragma once

#include "coordination/raft/disk_write.hpp"

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <utility>

namespace swactor::coordination::raft {

/// A voter's records on disk, in the format of docs/storage.md. All calls
/// block, and on failure throw an `error_exception` that names the file. Its
/// code is `errc::storage`, or `errc::unavailable` if no file descriptor was
/// free and nothing changed.
class log_file {
  class file_descriptor;

public:
  class temporary_file;

  /// Returns whether `directory` contains a log.
  static bool exists(const std::filesystem::path& directory);

  /// Creates `directory`, locks it against a second process, and reads and
  /// validates the log. The log file is not modified before the first write.
  explicit log_file(std::filesystem::path directory);

  /// Moves out the records that the constructor has read.
  std::vector<std::string> take_records();

  /// Returns once `change` is synced. A crash keeps all of it or none.
  void write(const disk_write& change);

  /// Creates the file that will replace the log, with the log's owner and mode.
  /// @pre No other draft exists.
  temporary_file create_temporary_file();

  /// Writes `content`, and then most of the appends since
  /// `create_temporary_file`. May run on another thread, concurrently with
  /// appends.
  void write_temporary_file(temporary_file& replacement,
                            const disk_write& content) const;

  /// Copies the remaining appends, and renames `replacement` over the log.
  void commit_temporary_file(temporary_file replacement);

  /// Returns the backup file of the last write with `keeps_backup`.
  const std::filesystem::path& get_backup_path() const {
    return backup_path_;
  }

private:
  class file_descriptor {
  public:
    file_descriptor() = default;

    file_descriptor(const std::filesystem::path& path, int flags);

    /// Returns a duplicate, which is invalid if no file descriptor is free.
    file_descriptor duplicate() const;

    file_descriptor(file_descriptor&& other) noexcept
      : fd_(std::exchange(other.fd_, -1)) {}

    file_descriptor& operator=(file_descriptor&& other) noexcept {
      std::swap(fd_, other.fd_);
      return *this;
    }

    ~file_descriptor();

    int get_fd() const {
      return fd_;
    }

  private:
    int fd_ = -1;
  };

  void create_directories() const;
  void load();
  void append(std::string_view frame);
  void copy_appends(temporary_file& replacement) const;
  void create_backup();

  std::filesystem::path directory_;
  std::filesystem::path path_;
  file_descriptor lock_;
  file_descriptor file_;
  /// Closed just before a draft is opened, in case no other descriptor is free.
  file_descriptor reserved_descriptor_;
  std::filesystem::path backup_path_;
  /// The end offset of the last complete frame, or 0 while there is no file.
  std::atomic<uint64_t> size_ = 0;
  /// Whether bytes may follow the last complete frame.
  bool has_torn_tail_ = false;
  bool has_format_1_header_ = false;
  std::vector<std::string> records_;
};

/// An incomplete replacement of the log. The destructor removes its file.
class log_file::temporary_file {
public:
  temporary_file(temporary_file&&) noexcept = default;

  temporary_file& operator=(temporary_file&&) = delete;

  ~temporary_file();

private:
  friend class log_file;

  explicit temporary_file(std::filesystem::path path);

  /// Appends `bytes`, and syncs at fixed offsets to bound the time of one sync.
  void append(std::string_view bytes);

  std::filesystem::path path_;
  file_descriptor file_;
  uint64_t size_ = 0;
  /// The draft is equivalent to the log file up to this offset.
  uint64_t log_offset_ = 0;
};

} // namespace swactor::coordination::raft
