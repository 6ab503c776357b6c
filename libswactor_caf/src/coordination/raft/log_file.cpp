#include "coordination/raft/log_file.hpp"

#include "util/codec.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <boost/crc.hpp>
#include <boost/endian/buffers.hpp>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <format>

namespace swactor::coordination::raft {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view file_name = "voter.log";
constexpr std::string_view signature = "swactor log ";
constexpr std::string_view file_header = "swactor log 2\n";
/// Format 1 has the same frames, and a subset of the records.
constexpr std::string_view format_1_header = "swactor log 1\n";

/// How many bytes of a draft are written between two syncs.
constexpr uint64_t sync_interval = uint64_t{4} << 20;

struct frame_header {
  boost::endian::little_uint64_buf_t size;
  boost::endian::little_uint32_buf_t size_checksum;
  boost::endian::little_uint32_buf_t checksum;
};

static_assert(sizeof(frame_header) == 16);

uint32_t compute_crc(const void* data, size_t size) {
  boost::crc_32_type checksum;
  checksum.process_bytes(data, size);
  return checksum.checksum();
}

std::string make_frame_header(uint64_t payload_size,
                              uint32_t payload_checksum) {
  frame_header head{};
  head.size = payload_size;
  head.size_checksum = compute_crc(&head.size, sizeof head.size);
  head.checksum = payload_checksum;
  return {reinterpret_cast<const char*>(&head), sizeof head};
}

std::string make_frame(const disk_write& change) {
  auto payload = util::encode(change.encode_records());
  return make_frame_header(payload.size(),
                           compute_crc(payload.data(), payload.size()))
         + payload;
}

struct frame_result {
  std::optional<std::string_view> payload;
  /// Whether a crash during the last write explains a missing payload.
  bool is_torn = false;
};

frame_result read_frame(std::string_view rest) {
  frame_header head{};
  if (rest.size() < sizeof head)
    return {std::nullopt, true};
  std::memcpy(&head, rest.data(), sizeof head);
  rest.remove_prefix(sizeof head);
  // A file system may grow a file before the data arrives, which leaves zeros.
  if (head.size_checksum.value() != compute_crc(&head.size, sizeof head.size))
    return {std::nullopt, rest.find_first_not_of('\0') == rest.npos};
  auto payload = rest.substr(0, head.size.value());
  if (payload.size() != head.size.value()
      || head.checksum.value() != compute_crc(payload.data(), payload.size()))
    return {std::nullopt, payload.size() == rest.size()};
  return {payload, false};
}

/// Throws with the text of `errno` if a system call returned a failure.
template <class Result>
Result check_syscall(Result result, std::string_view action,
                     const fs::path& path) {
  if (result >= 0)
    return result;
  auto error_number = errno;
  throw util::error_exception{error_number == EMFILE || error_number == ENFILE
                                ? errc::unavailable
                                : errc::storage,
                              "cannot {} {}: {}", action, path.string(),
                              std::generic_category().message(error_number)};
}

void write_at(int file, std::string_view bytes, uint64_t offset,
              const fs::path& path) {
  while (!bytes.empty()) {
    auto written =
      check_syscall(TEMP_FAILURE_RETRY(::pwrite(file, bytes.data(),
                                                bytes.size(), off_t(offset))),
                    "write", path);
    bytes.remove_prefix(written);
    offset += written;
  }
}

struct stat get_status(int file, const fs::path& path) {
  struct stat status{};
  check_syscall(::fstat(file, &status), "stat", path);
  return status;
}

std::string read_range(int file, uint64_t offset, uint64_t size,
                       const fs::path& path) {
  std::string bytes(size, '\0');
  for (uint64_t read_count = 0; read_count < size;) {
    auto count =
      check_syscall(TEMP_FAILURE_RETRY(::pread(file, bytes.data() + read_count,
                                               size - read_count,
                                               off_t(offset + read_count))),
                    "read", path);
    if (count == 0)
      throw util::error_exception{errc::storage, "{} shrank while it was read",
                                  path.string()};
    read_count += count;
  }
  return bytes;
}

void check_header(std::string_view bytes, const fs::path& path) {
  if (bytes.starts_with(file_header) || bytes.starts_with(format_1_header))
    return;
  auto line = bytes.substr(0, bytes.find('\n'));
  if (line.starts_with(signature))
    if (auto version =
          util::parse_number<unsigned>(line.substr(signature.size()));
        version > 2U)
      throw util::error_exception{
        errc::storage,
        "{} has format {}, and this version reads formats 1 and 2: run the "
        "later version that wrote it",
        path.string(), *version};
  throw util::error_exception{
    errc::storage, "{} is not a voter's log, or its header is damaged",
    path.string()};
}

} // namespace

log_file::file_descriptor::file_descriptor(const fs::path& path, int flags)
  : fd_(check_syscall(::open(path.c_str(), flags | O_CLOEXEC, 0600), "open",
                      path)) {}

log_file::file_descriptor::~file_descriptor() {
  if (fd_ >= 0)
    ::close(fd_);
}

log_file::file_descriptor log_file::file_descriptor::duplicate() const {
  file_descriptor copy;
  copy.fd_ = ::fcntl(fd_, F_DUPFD_CLOEXEC, 0);
  return copy;
}

log_file::temporary_file::temporary_file(fs::path path)
  : path_(std::move(path)), file_(path_, O_RDWR | O_CREAT | O_EXCL) {}

log_file::temporary_file::~temporary_file() {
  if (file_.get_fd() >= 0)
    ::unlink(path_.c_str());
}

void log_file::temporary_file::append(std::string_view bytes) {
  while (!bytes.empty()) {
    auto chunk = bytes.substr(0, sync_interval - size_ % sync_interval);
    write_at(file_.get_fd(), chunk, size_, path_);
    bytes.remove_prefix(chunk.size());
    size_ += chunk.size();
    if (size_ % sync_interval == 0)
      check_syscall(::fdatasync(file_.get_fd()), "sync", path_);
  }
}

bool log_file::exists(const fs::path& directory) {
  // An inaccessible log counts as existing, so that opening it reports the
  // error.
  std::error_code ignored;
  return fs::symlink_status(directory / file_name, ignored).type()
         != fs::file_type::not_found;
}

log_file::log_file(fs::path directory)
  : directory_(std::move(directory)), path_(directory_ / file_name) {
  create_directories();
  lock_ = file_descriptor{directory_, O_RDONLY | O_DIRECTORY};
  auto lock_result = ::flock(lock_.get_fd(), LOCK_EX | LOCK_NB);
  if (lock_result < 0 && errno == EWOULDBLOCK)
    throw util::error_exception{
      errc::storage,
      "another process uses {}: give each node a data directory of its own",
      directory_.string()};
  check_syscall(lock_result, "lock", directory_);
  if (exists(directory_))
    load();
  reserved_descriptor_ = lock_.duplicate();
}

std::vector<std::string> log_file::take_records() {
  return std::exchange(records_, {});
}

void log_file::write(const disk_write& change) {
  if (!change.replaces_log && size_ > 0)
    return append(make_frame(change));
  auto replacement = create_temporary_file();
  write_temporary_file(replacement, change);
  if (change.keeps_backup && size_ > 0)
    create_backup();
  commit_temporary_file(std::move(replacement));
}

void log_file::create_directories() const {
  fs::path parent = ".";
  for (const auto& part : directory_) {
    auto child = parent / part;
    std::error_code error;
    if (fs::create_directory(child, error))
      check_syscall(::fsync(file_descriptor{parent, O_RDONLY}.get_fd()), "sync",
                    parent);
    if (error)
      throw util::error_exception{errc::storage, "cannot create {}: {}",
                                  directory_.string(), error.message()};
    parent = child;
  }
}

void log_file::load() {
  file_ = file_descriptor{path_, O_RDWR};
  auto bytes = read_range(file_.get_fd(), 0,
                          get_status(file_.get_fd(), path_).st_size, path_);
  check_header(bytes, path_);
  has_format_1_header_ = bytes.starts_with(format_1_header);
  size_ = file_header.size();
  auto make_corruption_error = [this] {
    return util::error_exception{
      errc::storage,
      "{} is damaged at byte {}. Keep the file, which may be the "
      "only copy. If the other voters have a leader, rename it, "
      "start the node, and run `swactorctl voters replace` with "
      "its name; otherwise run --recover on an intact voter or "
      "backup",
      path_.string(), size_.load()};
  };
  do {
    auto [payload, is_torn] = read_frame(std::string_view{bytes}.substr(size_));
    // The first frame was committed by a rename, so it cannot be torn.
    has_torn_tail_ = is_torn && size_ > file_header.size();
    if (has_torn_tail_)
      break;
    if (!payload)
      throw make_corruption_error();
    try {
      for (auto& record : util::decode<std::vector<std::string>>(*payload))
        records_.push_back(std::move(record));
    } catch (const util::error_exception&) {
      throw make_corruption_error();
    }
    size_ += sizeof(frame_header) + payload->size();
  } while (size_ < bytes.size());
  // A killed process may have left its last write only in the page cache, and
  // the voter is about to acknowledge all records as durable.
  check_syscall(::fdatasync(file_.get_fd()), "sync", path_);
  check_syscall(::fsync(lock_.get_fd()), "sync", directory_);
}

void log_file::append(std::string_view frame) {
  auto truncate_tail = [this] {
    return ::ftruncate(file_.get_fd(), off_t(size_));
  };
  if (has_torn_tail_) {
    check_syscall(truncate_tail(), "truncate", path_);
    check_syscall(::fdatasync(file_.get_fd()), "sync", path_);
  }
  if (has_format_1_header_) {
    // The headers differ in one byte, so a crash leaves one or the other.
    write_at(file_.get_fd(), file_header, 0, path_);
    check_syscall(::fdatasync(file_.get_fd()), "sync", path_);
    has_format_1_header_ = false;
  }
  try {
    write_at(file_.get_fd(), frame, size_, path_);
    check_syscall(::fdatasync(file_.get_fd()), "sync", path_);
  } catch (const util::error_exception&) {
    has_torn_tail_ = truncate_tail() < 0;
    throw;
  }
  size_ += frame.size();
  has_torn_tail_ = false;
}

log_file::temporary_file log_file::create_temporary_file() {
  auto path = fs::path{path_} += ".new";
  // A crash may have left a draft, also one of another owner.
  ::unlink(path.c_str());
  reserved_descriptor_ = {};
  temporary_file replacement{path};
  replacement.log_offset_ = size_;
  if (size_ == 0)
    return replacement;
  auto status = get_status(file_.get_fd(), path_);
  // Only root may change a file's owner. Any other user has opened the log for
  // writing, and becomes its owner.
  if (::fchown(replacement.file_.get_fd(), status.st_uid, status.st_gid) < 0
      && errno != EPERM)
    check_syscall(-1, "set the owner of", path);
  if (::fchmod(replacement.file_.get_fd(), status.st_mode & ACCESSPERMS) < 0
      && errno != EPERM)
    check_syscall(-1, "set the mode of", path);
  return replacement;
}

void log_file::write_temporary_file(temporary_file& replacement,
                                    const disk_write& content) const {
  constexpr size_t buffer_size = size_t{1} << 16;
  constexpr int max_copy_rounds = 8;
  replacement.append(file_header);
  replacement.append(make_frame_header(0, 0));
  auto payload_offset = replacement.size_;
  boost::crc_32_type checksum;
  auto write_payload = [&](std::string_view bytes) {
    checksum.process_bytes(bytes.data(), bytes.size());
    replacement.append(bytes);
  };
  auto buffer = util::encode(content.get_record_count());
  content.visit_records([&](std::string_view head, std::string_view body) {
    buffer.append(util::encode(head.size() + body.size())).append(head);
    if (!body.empty() || buffer.size() >= buffer_size) {
      write_payload(std::exchange(buffer, {}));
      write_payload(body);
    }
  });
  write_payload(buffer);
  write_at(
    replacement.file_.get_fd(),
    make_frame_header(replacement.size_ - payload_offset, checksum.checksum()),
    file_header.size(), replacement.path_);
  for (int round = 0;
       round < max_copy_rounds && size_ - replacement.log_offset_ > buffer_size;
       ++round)
    copy_appends(replacement);
}

void log_file::copy_appends(temporary_file& replacement) const {
  for (uint64_t end = size_; replacement.log_offset_ < end;) {
    auto size = std::min(end - replacement.log_offset_, sync_interval);
    replacement.append(
      read_range(file_.get_fd(), replacement.log_offset_, size, path_));
    replacement.log_offset_ += size;
  }
}

void log_file::commit_temporary_file(temporary_file replacement) {
  copy_appends(replacement);
  check_syscall(::fdatasync(replacement.file_.get_fd()), "sync",
                replacement.path_);
  check_syscall(::rename(replacement.path_.c_str(), path_.c_str()), "replace",
                path_);
  auto previous = std::exchange(file_, std::move(replacement.file_));
  size_ = replacement.size_;
  has_format_1_header_ = false;
  has_torn_tail_ = false;
  // The previous descriptor becomes the reserve without ever being free.
  if (previous.get_fd() >= 0
      && ::dup3(lock_.get_fd(), previous.get_fd(), O_CLOEXEC) >= 0)
    reserved_descriptor_ = std::move(previous);
  else
    reserved_descriptor_ = lock_.duplicate();
  check_syscall(::fsync(lock_.get_fd()), "sync", directory_);
}

void log_file::create_backup() {
  for (unsigned number = 1;; ++number) {
    backup_path_ = fs::path{path_} += std::format(".backup-{}", number);
    std::error_code error;
    fs::create_hard_link(path_, backup_path_, error);
    // Some file systems have no hard links.
    if (error && error != std::errc::file_exists)
      fs::copy_file(path_, backup_path_, error);
    if (!error)
      break;
    if (error != std::errc::file_exists)
      throw util::error_exception{errc::storage, "cannot create {}: {}",
                                  backup_path_.string(), error.message()};
  }
  check_syscall(::fsync(lock_.get_fd()), "sync", directory_);
}

} // namespace swactor::coordination::raft
