#include "node/sample_types.hpp"
#include "swactor/program/node_main.hpp"

int main(int argc, char** argv) {
  return swactor::node_main(
    argc, argv, swactor::cli::make_sample_types(),
    {.description = "Runs a node with the child types echo and journal."});
}
