# shellcheck shell=bash
require_programs sample-before sample-after

# run_with_keyboard NAME: starts a program that reads what `enter` writes.
run_with_keyboard() {
  mkfifo "$1.in"
  exec 8<>"$1.in"
  start_process "$1" "sample-$1" <"$1.in" 8>&-
}

# enter NAME LINE ANSWER
enter() {
  echo "$2" >&8
  wait_for_line "$1" "^$2 miles: "
  expect_equal "the answer" "$REPLY" "$2 miles: $3"
}

run_scenario() {
  print_step "Run before.cpp. A bad line ends its actor, and all later lines fail."
  run_with_keyboard before
  enter before 10 "16.0934 km"
  enter before ten failed
  enter before 20 failed
  exec 8>&-
  wait_for_exit before

  print_step "Run after.cpp, which supervises the same actor."
  run_with_keyboard after
  enter after 10 "16.0934 km"
  enter after ten failed
  wait_for_line after "'converter' started \(generation 2\)"
  print_lines "$(grep "'converter' failed" after.log)" "$REPLY"
  enter after 20 "32.1869 km"

  print_step "End its input. The tree stops with the program."
  exec 8>&-
  wait_for_exit after
  wait_for_line after "'app' stopped"
  print_lines "$REPLY"
}
