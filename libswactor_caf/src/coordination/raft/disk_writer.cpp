#include "coordination/raft/disk_writer.hpp"

#include "util/error.hpp"

namespace swactor::coordination::raft {

disk_writer::~disk_writer() {
  is_stopping_ = true;
  // Each thread posts to the other, and only the writer waits for the other.
  writer_.join();
  background_.join();
}

std::vector<std::string> disk_writer::read(bool may_bootstrap) {
  if (!may_bootstrap && !log_file::exists(directory_))
    return {};
  return file_.emplace(directory_).take_records();
}

void disk_writer::write(disk_write change) {
  post_to_writer([this, change = std::move(change)]() mutable {
    if (change.is_compaction)
      start_compaction(std::move(change));
    else
      write_with_retry(change);
    on_written_({});
  });
}

void disk_writer::post_to_writer(util::task_thread::task work) {
  writer_.post([this, work = std::move(work)]() mutable {
    if (has_failed_)
      return;
    try {
      work();
    } catch (...) {
      has_failed_ = true;
      on_written_(
        util::error{errc::storage, util::get_current_exception_message()});
    }
  });
}

void disk_writer::write_with_retry(const disk_write& change) {
  constexpr std::chrono::milliseconds retry_interval{50};
  // The replacement supersedes the draft, whose file name it needs.
  if (change.replaces_log && compaction_.valid())
    compaction_.get();
  for (;;) {
    try {
      if (!file_)
        file_.emplace(directory_);
      return file_->write(change);
    } catch (const util::error_exception& error) {
      // Without a free file descriptor this voter acts like one with a slow
      // disk, until a connection closes.
      if (error.get_error().code != errc::unavailable || is_stopping_)
        throw;
    }
    std::this_thread::sleep_for(retry_interval);
  }
}

void disk_writer::start_compaction(disk_write change) {
  // The log stays valid without this compaction, and the next one covers it.
  if (compaction_.valid() || !file_)
    return;
  try {
    auto draft = file_->create_temporary_file();
    std::promise<log_file::temporary_file> filled;
    compaction_ = filled.get_future();
    background_.post([this, &file = *file_, draft = std::move(draft),
                      change = std::move(change),
                      filled = std::move(filled)]() mutable {
      try {
        auto owned_draft = std::move(draft);
        file.write_temporary_file(owned_draft, change);
        filled.set_value(std::move(owned_draft));
      } catch (...) {
        filled.set_exception(std::current_exception());
      }
      post_to_writer([this] { finish_compaction(); });
    });
  } catch (const util::error_exception& error) {
    if (error.get_error().code != errc::unavailable)
      throw;
  }
}

void disk_writer::finish_compaction() {
  if (file_ && compaction_.valid()
      && compaction_.wait_for(std::chrono::seconds{0})
           == std::future_status::ready)
    file_->commit_temporary_file(compaction_.get());
}

} // namespace swactor::coordination::raft
