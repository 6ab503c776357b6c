#include "config/reader.hpp"

#include <catch2/catch.hpp>

#include <fstream>

using namespace swactor;
namespace fs = std::filesystem;

namespace {

const fs::path project_root = SWACTOR_SOURCE_DIR;
const strategies builtin_strategies;
const supervision::validation_context validation{
  .strategies = builtin_strategies, .allows_unknown_strategies = true};

std::vector<fs::path> list_files(const fs::path& directory,
                                 std::string_view extension) {
  std::vector<fs::path> files;
  for (const auto& entry :
       fs::recursive_directory_iterator{project_root / directory})
    if (entry.path().extension() == extension)
      files.push_back(entry.path());
  REQUIRE_FALSE(files.empty());
  return files;
}

} // namespace

TEST_CASE("each config in the manual is valid") {
  auto pages = list_files("docs", ".md");
  pages.push_back(project_root / "README.md");
  size_t config_count = 0;
  for (const auto& page : pages) {
    std::ifstream input{page};
    for (std::string line; std::getline(input, line);) {
      if (line != "```toml")
        continue;
      std::string text;
      while (std::getline(input, line) && line != "```")
        text += line + '\n';
      CHECK_NOTHROW(config::read_text(text, page, validation, {.name = "any"}));
      ++config_count;
    }
  }
  CHECK(config_count > 0);
}

TEST_CASE("each sample config is valid") {
  for (const auto& file : list_files("configs", ".toml"))
    CHECK_NOTHROW(config::read_file(file, validation, {.name = "any"}));
}
