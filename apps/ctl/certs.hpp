#pragma once

namespace swactor::cli {

/// Runs `swactorctl certs`, and returns the exit code. `argv[0]` is "certs".
int certs_main(int argc, char** argv, bool use_json);

} // namespace swactor::cli
