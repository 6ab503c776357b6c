# shellcheck shell=bash
require_programs sample-single-writer swactorctl

is_writer_on() {
  [[ $(run_ctl whereis writer 2>/dev/null) == *" running on $1 "* ]]
}

run_scenario() {
  print_step "Start the head and node a, which gets the writer."
  start_process head sample-single-writer --config head.toml
  start_process a sample-single-writer --config writer.toml
  wait_until "the writer to start" is_writer_on a
  print_lines "$(run_ctl whereis writer)"
  expect_equal "the reply" "first: $(run_ctl call writer first)" "first: stored"

  print_step "Freeze a in the midst of a write, while the store is slow to answer."
  exec 8>>store.txt
  flock 8
  start_process caller swactorctl --connect "$(get_address 4300)" call writer stale
  expect_exit caller
  wait_for_line a "^writing 'stale'"
  freeze_process a
  flock --unlock 8
  print_lines "a: $REPLY"

  print_step "Start node b. The writer moves there once the lease of a has ended."
  start_process b sample-single-writer --config writer.toml --name b \
    --listen "$(get_address 4302)"
  wait_until "the writer to move" is_writer_on b
  print_lines "$(run_ctl whereis writer)"
  expect_equal "the reply" "second: $(run_ctl call writer second)" "second: stored"

  print_step "Resume a. Its writer goes on with the write, as if nothing had happened."
  resume_process a
  wait_for_line a "^the store has refused the stale token of 'stale'"
  print_lines "a: $REPLY"
  [[ $(cut -d ' ' -f 2- store.txt | grep -v '^opened' | xargs) == "first second" ]] ||
    fail "the store holds $(<store.txt)"
  print_lines "The store holds:"
  sed 's/^/     /' store.txt
}
