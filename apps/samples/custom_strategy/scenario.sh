# shellcheck shell=bash
require_programs sample-custom-strategy swactorctl

# inject_failure CHILD TEXT EVENT: makes a child fail, and waits for what follows.
inject_failure() {
  run_ctl call "$1" "$2" >/dev/null 2>&1 && fail "$1 has survived '$2'"
  wait_for_line single "'$1' $3"
  print_lines "$1 fails with '$2':" "  ${REPLY#*] }"
}

run_scenario() {
  print_step "Check a file with a typo in the strategy's parameters."
  sed 's/wait_on/wait_in/' node.toml >typo.toml
  start_process check sample-custom-strategy --config typo.toml --check
  expect_exit check
  wait_for_line check "did you mean 'wait_on'"
  print_lines "$REPLY"

  print_step "Start a node whose supervisor has the strategy 'triage'."
  start_process single sample-custom-strategy --config node.toml
  wait_until "the children to start" has_state billing running
  inject_failure search "rate limit" restarting
  inject_failure billing "bad password" gave_up
  inject_failure mail "connection reset" 'started .*generation 2'

  print_step "One child runs again, one waits, and one is left alone."
  has_state mail running || fail "mail does not run"
  has_state search restarting || fail "search does not wait"
  has_state billing failed || fail "billing was not given up on"
  run_ctl status | sed '1,/^$/d; s/^/   /'
}
