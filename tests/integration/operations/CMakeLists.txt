# End-to-end tests of the programs and the packaging.

add_executable(custom-node custom_node.cpp)
target_link_libraries(custom-node PRIVATE swactor::program)

# Runs a module or class of Python tests, or skips it if a program in ARGN is
# missing. The variable `launcher` is a prefix of the command.
function(swactor_add_operations_test name)
  list(JOIN ARGN " " programs)
  add_test(NAME operations.${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${launcher} sh -c "for p in python3 ${programs}
      do if ! command -v $p >/dev/null
        then echo skipped: $p is not installed && exit 77
        fi
      done
      exec python3 -B -m unittest tests.integration.operations.${name}")
  set_tests_properties(operations.${name} PROPERTIES TIMEOUT ${test_timeout}
    LABELS operations SKIP_RETURN_CODE 77
    ENVIRONMENT SWACTOR_PROGRAMS=$<TARGET_FILE_DIR:swactor-node>)
endfunction()

swactor_add_operations_test(test_ctl)
swactor_add_operations_test(test_node)
swactor_add_operations_test(test_process unshare)
swactor_add_operations_test(test_access)
swactor_add_operations_test(test_packaging.Installation)
swactor_add_operations_test(test_packaging.Help bash groff)
swactor_add_operations_test(test_packaging.Unit systemd-analyze)
swactor_add_operations_test(test_packaging.Alerts promtool)

if(SWACTOR_HTTP)
  swactor_add_operations_test(test_http.Server)
  swactor_add_operations_test(test_http.Metrics promtool)
  swactor_add_operations_test(test_dashboard chromium chromedriver)
  set(launcher ${PROJECT_SOURCE_DIR}/tests/integration/tls/with_network_namespace)
  swactor_add_operations_test(test_http.NonLoopbackAddress)
endif()
