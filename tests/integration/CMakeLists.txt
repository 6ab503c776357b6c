set(json nlohmann_json::nlohmann_json)

swactor_add_tests(local PCH caf USES swactor_runtime ${json})
swactor_add_tests(cluster PCH caf USES swactor_node ${json} RUNS_PROGRAMS)

swactor_add_tests(tls PCH caf USES swactor_node ${json} RUNS_PROGRAMS
                  SOURCES ${PROJECT_SOURCE_DIR}/apps/ctl/authority.cpp
                  PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED:)
target_include_directories(tls-tests PRIVATE ${PROJECT_SOURCE_DIR}/apps)
add_test(NAME wildcard_addresses
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tls/with_network_namespace
                 $<TARGET_FILE:tls-tests> [network-namespace])
set_tests_properties(wildcard_addresses PROPERTIES TIMEOUT ${test_timeout} LABELS tls
                     SKIP_RETURN_CODE 77)

# These start real etcd servers, and are skipped if there is no `etcd`.
if(SWACTOR_ETCD)
  swactor_add_tests(etcd PCH std USES swactor_etcd swactor_raft swactor_config ${json}
                    RUNS_PROGRAMS PROPERTIES SKIP_RETURN_CODE 77)
endif()

add_subdirectory(operations)
add_subdirectory(adoption)
