#include "coordination/raft/disk_writer.hpp"
#include "unit/raft/raft_cluster.hpp"
#include "util/error.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <semaphore>
#include <sstream>

using namespace swactor;
using namespace swactor::test;
using Catch::Contains;

namespace fs = std::filesystem;

namespace {

using records = std::vector<std::string>;

struct log_fixture {
  log_fixture() {
    auto pattern = (fs::temp_directory_path() / "swactor-XXXXXX").string();
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    root = pattern;
    directory = root / "nested" / "data";
    file = directory / "voter.log";
  }

  ~log_fixture() {
    fs::remove_all(root);
  }

  std::string read_file() const {
    std::ostringstream content;
    content << std::ifstream{file}.rdbuf();
    return content.str();
  }

  void overwrite_file(const std::string& content) const {
    std::ofstream{file} << content;
  }

  records read_records() const {
    return log_file{directory}.take_records();
  }

  /// Performs three writes, and returns the file size before the last.
  size_t write_sample_log() const {
    log_file log{directory};
    log.write({true, {"one"}});
    log.write({false, {"two"}});
    auto size = read_file().size();
    log.write({false, {"three", "and a longer fourth"}});
    return size;
  }

  fs::path root;
  fs::path directory;
  fs::path file;
};

/// Makes writes past `size` fail, as on a full disk.
struct file_size_limit {
  explicit file_size_limit(rlim_t size) {
    getrlimit(RLIMIT_FSIZE, &previous_limit);
    rlimit limit{size, previous_limit.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }

  ~file_size_limit() {
    setrlimit(RLIMIT_FSIZE, &previous_limit);
    std::signal(SIGXFSZ, handler);
  }

  rlimit previous_limit{};
  sighandler_t handler = std::signal(SIGXFSZ, SIG_IGN);
};

/// Takes all free file descriptors of the process.
struct descriptor_exhaustion {
  descriptor_exhaustion() {
    constexpr rlim_t max_descriptors = 64;
    getrlimit(RLIMIT_NOFILE, &previous_limit);
    rlimit limit{max_descriptors, previous_limit.rlim_max};
    setrlimit(RLIMIT_NOFILE, &limit);
    take_free_descriptors();
  }

  ~descriptor_exhaustion() {
    for (auto number : descriptors)
      close(number);
    setrlimit(RLIMIT_NOFILE, &previous_limit);
  }

  void take_free_descriptors() {
    for (auto number = dup(STDERR_FILENO); number >= 0; number = dup(number))
      descriptors.push_back(number);
  }

  rlimit previous_limit{};
  std::vector<int> descriptors;
};

/// A `disk_writer` whose writes return once they are reported as durable.
struct blocking_writer {
  explicit blocking_writer(const fs::path& directory)
    : writer(directory, [this](const util::error& result) {
        error = result;
        written.release();
      }) {}

  void write(disk_write change) {
    writer.write(std::move(change));
    written.acquire();
    REQUIRE(error.message.empty());
  }

  std::counting_semaphore<> written{0};
  util::error error;
  disk_writer writer;
};

} // namespace

TEST_CASE_METHOD(log_fixture, "a log keeps what was appended or replaced") {
  CHECK(read_records().empty());
  CHECK_FALSE(log_file::exists(directory));
  write_sample_log();
  CHECK(log_file::exists(directory));
  CHECK(read_records()
        == records{"one", "two", "three", "and a longer fourth"});
  {
    log_file log{directory};
    log.write({true, {"new"}});
    log.write({false, {""}});
  }
  CHECK(read_records() == records{"new", ""});
}

TEST_CASE_METHOD(log_fixture, "a log cannot be opened twice") {
  log_file first{directory};
  CHECK_THROWS_WITH(read_records(), Contains("another process uses")
                                      && Contains(directory.string()));
}

TEST_CASE_METHOD(log_fixture, "a torn last write is dropped") {
  auto intact_size = write_sample_log();
  auto content = read_file();
  for (auto size = intact_size; size < content.size(); ++size) {
    auto torn = content.substr(0, size);
    overwrite_file(torn + std::string(content.size() - size, '\0'));
    CHECK(read_records() == records{"one", "two"});
    overwrite_file(torn);
    CHECK(read_records() == records{"one", "two"});
    CHECK(read_file() == torn);
  }
  log_file{directory}.write({false, {"x"}});
  CHECK(read_records() == records{"one", "two", "x"});
}

TEST_CASE_METHOD(log_fixture,
                 "other corruption is rejected and the file stays unchanged") {
  auto intact_size = write_sample_log();
  auto content = read_file();
  for (size_t position = 0; position < intact_size; ++position) {
    auto damaged = content;
    damaged[position] ^= 0x40;
    overwrite_file(damaged);
    CHECK_THROWS_WITH(read_records(),
                      Contains(file.string()) && Contains("damaged"));
    CHECK(read_file() == damaged);
  }
  overwrite_file(content.substr(0, 20));
  CHECK_THROWS_WITH(read_records(), Contains("damaged at byte 14"));
}

TEST_CASE_METHOD(log_fixture, "a log of a later format is refused") {
  write_sample_log();
  overwrite_file("swactor log 3\n");
  CHECK_THROWS_WITH(read_records(),
                    Contains(file.string()) && Contains("format 3"));
}

TEST_CASE_METHOD(log_fixture, "a write that does not fit changes nothing") {
  write_sample_log();
  auto before = read_file();
  log_file log{directory};
  disk_write large{GENERATE(false, true), {std::string(1000, 'x')}};
  auto write_with_size_limit = [&] {
    file_size_limit limit{500};
    log.write(large);
  };
  CHECK_THROWS_WITH(write_with_size_limit(),
                    Contains("cannot write " + file.string()));
  CHECK(read_file() == before);
  CHECK(std::distance(fs::directory_iterator{directory}, {}) == 1);
}

TEST_CASE_METHOD(log_fixture,
                 "appends continue while a compaction is written") {
  write_sample_log();
  auto is_superseded = GENERATE(false, true);
  std::binary_semaphore unblocked{0};
  std::binary_semaphore filled{0};
  {
    blocking_writer log{directory};
    log.writer.read(true);
    log.writer.run_in_background([&] { unblocked.acquire(); });
    log.write({.replaces_log = true,
               .leading_records = {"compacted"},
               .is_compaction = true});
    log.write({false, {"appended"}});
    CHECK(read_file().contains("appended"));
    CHECK_FALSE(read_file().contains("compacted"));
    log.writer.run_in_background([&] { filled.release(); });
    unblocked.release();
    if (is_superseded)
      log.write({true, {"installed"}});
    filled.acquire();
    log.write({false, {"last"}});
  }
  CHECK(read_records()
        == (is_superseded ? records{"installed", "last"}
                          : records{"compacted", "appended", "last"}));
}

TEST_CASE_METHOD(log_fixture, "a log is replaced without a free descriptor") {
  write_sample_log();
  {
    log_file log{directory};
    descriptor_exhaustion exhaustion;
    for (const auto* content : {"first", "second"}) {
      log.write({true, {content}});
      exhaustion.take_free_descriptors();
    }
  }
  CHECK(read_records() == records{"second"});
}

TEST_CASE_METHOD(log_fixture, "a replaced log keeps its owner and mode") {
  constexpr uid_t other_user = 12345;
  write_sample_log();
  auto previous = read_file();
  auto owner = geteuid() == 0 ? other_user : geteuid();
  REQUIRE(chown(file.c_str(), owner, getegid()) == 0);
  REQUIRE(chmod(file.c_str(), 0640) == 0);
  log_file log{directory};
  for (int i = 0; i < 2; ++i)
    log.write(
      {.replaces_log = true, .leading_records = {"new"}, .keeps_backup = true});
  struct stat status{};
  REQUIRE(stat(file.c_str(), &status) == 0);
  CHECK(status.st_uid == owner);
  CHECK((status.st_mode & ACCESSPERMS) == 0640);
  CHECK(log.get_backup_path() == directory / "voter.log.backup-2");
  fs::rename(directory / "voter.log.backup-1", file);
  CHECK(read_file() == previous);
}

TEST_CASE_METHOD(log_fixture,
                 "a log of format 1 becomes format 2 at its first write") {
  fs::create_directories(directory);
  fs::copy(SWACTOR_SOURCE_DIR "/tests/data/format-1/voter.log", file);
  auto expected = read_records();
  CHECK(read_file().starts_with("swactor log 1\n"));
  log_file{directory}.write({false, {"appended"}});
  expected.emplace_back("appended");
  CHECK(read_file().starts_with("swactor log 2\n"));
  CHECK(read_records() == expected);
}

TEST_CASE_METHOD(log_fixture, "a log of the first format stays readable") {
  fs::create_directories(directory);
  fs::copy(SWACTOR_SOURCE_DIR "/tests/data/format-1/voter.log", file);
  raft_cluster cluster{1, 0};
  cluster["a"].disk = read_records();
  const auto& election = *cluster.start_all().leadership;
  CHECK(election.store
        == std::map<std::string, std::string>{{"in the snapshot", "1"},
                                              {"in an entry", "2"}});
  CHECK(election.min_token == fencing_token{1'700'003'600'000'000});
  REQUIRE(election.leases.size() == 2);
  CHECK(election.leases[1].holder.name == "b");
  CHECK(election.leases[1].length == 3s);
}
