// A user's node program, which scripts/demo can run in place of swactor-node.

#include <caf/all.hpp>
#include <swactor/all.hpp>
#include <swactor/program/node_main.hpp>

int main(int argc, char** argv) {
  auto echo = []() -> caf::behavior {
    return {[](const std::string& text) { return text; }};
  };
  return swactor::node_main(argc, argv, swactor::factories{}.add("echo", echo));
}
