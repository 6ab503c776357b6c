# shellcheck shell=bash
# Functions for scripts/demo and the scenarios of the samples. A scenario runs in a
# temporary directory, where each process has a name and writes to NAME.log.

programs=         # the directory that has the programs
declare -A pid=() # by process name
declare -A may_exit=()
timeout_seconds=60 # for each wait
step_count=0
# A loopback address derived from the PID isolates concurrent scenarios.
host=127.$((64 + ($$ >> 16))).$((($$ >> 8) & 255)).$(($$ & 255))

# copy_configs SAMPLE_DIRECTORY: copies its configs, with `host` as their address.
copy_configs() {
  local config
  for config in "$1"/*.toml; do
    [[ ! -f $config ]] || sed "s/127\.0\.0\.1/$host/g" "$config" >"${config##*/}"
  done
}

# require_programs PROGRAM...: finds or builds the programs, and sets `programs`.
require_programs() {
  programs=${SWACTOR_PROGRAMS:-}
  if [[ -z $programs ]]; then
    install_build_packages util-linux
    build_programs "$@" || die "the build failed"
    programs=$(get_build_directory programs)/bin
  fi
  local program
  for program in "$@"; do
    [[ -x $programs/$program ]] || die "there is no program $programs/$program"
  done
  programs=$(realpath "$programs")
}

# -- processes ----------------------------------------------------------------

# start_process NAME PROGRAM ARGUMENT...
start_process() {
  : >"$1.log"
  "$programs/$2" "${@:3}" <&0 >>"$1.log" 2>&1 &
  pid[$1]=$!
}

# expect_exit NAME: allows the process to exit. Any other exit fails the scenario.
expect_exit() {
  may_exit[$1]=1
}

has_exited() {
  ! kill -0 "${pid[$1]}" 2>/dev/null
}

# wait_for_exit NAME: waits for the process, whose exit code must be 0.
wait_for_exit() {
  expect_exit "$1"
  wait_until "$1 to exit" has_exited "$1"
  wait "${pid[$1]}" || fail "$1 exited with $?, expected 0"
}

kill_process() {
  has_exited "$1" || kill -KILL "${pid[$1]}" || true
  wait "${pid[$1]}" || true
  unset "pid[$1]"
} 2>/dev/null

is_frozen() {
  [[ $(grep -hs ^State: "/proc/${pid[$1]}"/task/*/status | uniq) == State:?"T (stopped)" ]]
}

freeze_process() {
  kill -STOP "${pid[$1]}"
  wait_until "$1 to freeze" is_frozen "$1"
}

resume_process() {
  kill -CONT "${pid[$1]}"
}

# -- queries and waits --------------------------------------------------------

get_address() {
  echo "$host:$1"
}

# run_ctl ARGUMENT...: runs swactorctl against the node on port 4300.
run_ctl() {
  "$programs/swactorctl" --connect "$(get_address 4300)" "$@"
}

# has_state CHILD STATE_PATTERN
has_state() {
  local pattern="\"name\":\"$1\"[^}]*\"state\":\"($2)\""
  [[ $(run_ctl --json status 2>/dev/null) =~ $pattern ]]
}

# wait_until DESCRIPTION COMMAND...: waits for the command to succeed.
wait_until() {
  local name deadline=$((SECONDS + timeout_seconds))
  until "${@:2}"; do
    for name in "${!pid[@]}"; do
      [[ -v may_exit[$name] ]] || ! has_exited "$name" || fail "$name exited unexpectedly"
    done
    ((SECONDS < deadline)) || fail "timed out after $timeout_seconds s waiting for $1"
    sleep 0.05
  done
}

# wait_for_line NAME PATTERN: sets REPLY to the first matching line of NAME.log.
wait_for_line() {
  wait_until "$1 to log /$2/" grep -qE -- "$2" "$1.log"
  REPLY=$(grep -E -m 1 -- "$2" "$1.log")
}

# -- output -------------------------------------------------------------------

print_step() {
  ((step_count++ == 0)) || echo
  echo "$step_count. $*"
}

print_lines() {
  printf '   %s\n' "$@"
}

# expect_equal DESCRIPTION ACTUAL EXPECTED: prints ACTUAL, or fails if it is not EXPECTED.
expect_equal() {
  [[ $2 == "$3" ]] || fail "$1 is '$2', expected '$3'"
  print_lines "$2"
}

fail() {
  tail -v -n 15 -- *.log >&2
  die "$*"
}
