# shellcheck shell=bash
# Runs a function that starts processes, then kills them and removes its files.

# with_temp_directory FUNCTION: runs FUNCTION with `temp_directory` set to a new
# directory. Exits with 130 on SIGINT, SIGTERM or SIGHUP.
#
# Within a command substitution, Bash 5.2 may miss a SIGINT, hang on it, or fail
# to read its trap. So the shell that receives the signal only waits.
with_temp_directory() {
  trap 'kill "${!:-}" 2>/dev/null || true; wait; exit 130' INT TERM HUP
  run_body "$1" &
  wait $!
}

run_body() {
  trap '' INT
  trap 'exit 130' TERM HUP PIPE
  trap clean_up EXIT
  temp_directory=$(mktemp -d -t "swactor-${0##*/}-XXXXXX")
  "$1"
}

clean_up() {
  trap '' TERM HUP PIPE
  local job
  # A signal may arrive before a PID is recorded, so use the job table.
  for job in $(jobs -p); do
    kill -KILL "$job" || true
  done
  wait
  rm -rf "${temp_directory:-}"
} 2>/dev/null
