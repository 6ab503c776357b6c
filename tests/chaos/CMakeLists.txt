add_executable(busy-node busy_node.cpp
               ${PROJECT_SOURCE_DIR}/apps/node/sample_types.cpp)
target_include_directories(busy-node PRIVATE ${PROJECT_SOURCE_DIR}/apps)
target_link_libraries(busy-node PRIVATE swactor_cli)

# Python is located when a test runs. Without it, the test is skipped.
set(python sh -c "command -v python3 >/dev/null || exit 77\nexec python3 -B \"$@\"" sh)

function(swactor_add_chaos_test name)
  add_test(NAME ${name} COMMAND ${python} -m ${ARGN}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 330 LABELS chaos
                       SKIP_RETURN_CODE 77 ENVIRONMENT
                       SWACTOR_PROGRAMS=$<TARGET_FILE_DIR:swactor-node>)
endfunction()

swactor_add_chaos_test(the_chaos_checker_detects_each_violation
                       unittest tests.chaos.test_checker)

# The bound allows for sanitizers on a loaded machine. Long runs use tight ones.
set(chaos tests.chaos chaos --limit=300 --bound=20 --clusters=2)
swactor_add_chaos_test(children_survive_kills_freezes_and_partitions
                       ${chaos} --faults=10
                       --kinds kill freeze log-isolate drop-outbound partial)
swactor_add_chaos_test(the_demo_runs_and_cleans_up tests.chaos demo --limit=300)

# The remaining tests mostly wait, and cover no additional code. Instrumented
# code is also too slow for the traffic of the stress test.
if(SWACTOR_SANITIZERS)
  return()
endif()

swactor_add_chaos_test(children_survive_a_stalled_thread_and_a_blocked_log
                       ${chaos} --faults=4 --kinds stall log)
swactor_add_chaos_test(message_bursts_cause_no_lease_loss_and_no_leader_change
                       ${chaos} --faults=4 --kinds burst bulk)
swactor_add_chaos_test(cutting_one_link_among_five_nodes_evicts_at_most_one
                       ${chaos} --faults=2 --kinds link)
if(SWACTOR_ETCD)
  swactor_add_chaos_test(children_survive_faults_of_nodes_and_of_etcd
                         tests.chaos chaos --etcd --limit=300 --bound=30 --clusters=2
                         --faults=6 --kinds partial etcd-kill etcd-isolate)
endif()
swactor_add_chaos_test(a_busy_cluster_has_no_failover
                       tests.chaos stress --limit=300 --seconds=15)
# The test saturates all cores.
set_tests_properties(a_busy_cluster_has_no_failover PROPERTIES RUN_SERIAL ON)
