# shellcheck shell=bash
require_programs sample-job-queue swactorctl

steps=20 # as in head.toml

start_spot() {
  start_process "spot-$1" sample-job-queue --config spot.toml --name "spot-$1" \
    --listen "$(get_address "430$1")"
}

# Tells whether a worker runs again, or has found no job left.
has_resumed() {
  grep -qs "^$1 takes job" spot-[34].log || has_state "$1" finished
}

# Kills a spot node under its worker, and then starts another. The worker may
# not need that one, if its sibling finishes and frees a GPU.
replace_spot() {
  local worker job step resumed new_job new_step
  wait_for_line "spot-$1" '^worker-. takes job'
  worker=${REPLY%% *}
  wait_until "a checkpoint" grep -qE "^$worker [0-9]+ [1-9]" checkpoints.txt
  read -r _ job step _ < <(grep "^$worker " checkpoints.txt | tail -n 1)
  kill_process "spot-$1"
  wait_until "$worker to lose its node" \
    grep -qE "'$worker' (failed|stopped) on spot-$1 " head.log
  print_lines "$(run_ctl status | grep -o "$worker .*" | tr -s ' ')"
  start_spot "$2"
  wait_until "$worker to go on" has_resumed "$worker"
  resumed=$(grep -Hs -m 1 "^$worker takes job" spot-[34].log | head -n 1) || true
  [[ -n $resumed ]] || return 0
  print_lines "${resumed/.log:/: }"
  read -r _ _ _ new_job _ _ new_step <<<"$resumed"
  ((new_job * steps + new_step >= job * steps + step)) ||
    fail "$worker went back from step $step of job $job"
  grep -q "^$worker $new_job $new_step " checkpoints.txt ||
    fail "$worker went on from a step that is no checkpoint"
}

run_scenario() {
  print_step "Start the head and two spot nodes, each with one GPU."
  start_process head sample-job-queue --config head.toml
  start_spot 1
  start_spot 2
  wait_for_line spot-1 'takes job' && print_lines "spot-1: $REPLY"
  wait_for_line spot-2 'takes job' && print_lines "spot-2: $REPLY"

  print_step "Kill spot-1. Its worker waits for a free GPU, which spot-3 brings."
  replace_spot 1 3

  print_step "Kill spot-2, and start spot-4."
  replace_spot 2 4

  print_step "Wait for the jobs. Each sum is right only if each step counted once."
  wait_until "worker-0 to finish" has_state worker-0 finished
  wait_until "worker-1 to finish" has_state worker-1 finished
  local job
  for job in {1..6}; do
    expect_equal "the result" \
      "job $job: $(awk "\$2 == $job && \$3 == $steps { print \$4 }" checkpoints.txt)" \
      "job $job: $((job * steps * (steps + 1) / 2))"
  done
}
