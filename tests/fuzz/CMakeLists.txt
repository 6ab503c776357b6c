add_executable(fuzz-tests targets.cpp replay.cpp)
target_link_libraries(fuzz-tests PRIVATE test_main swactor_config swactor_raft swactor_worker swactor_net)
catch_discover_tests(fuzz-tests PROPERTIES TIMEOUT ${test_timeout} LABELS fuzz)

# Requires clang and the preset `fuzz`.
add_executable(swactor-fuzz EXCLUDE_FROM_ALL targets.cpp driver.cpp)
target_include_directories(swactor-fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(swactor-fuzz PRIVATE swactor_config swactor_raft swactor_worker swactor_net)
target_link_options(swactor-fuzz PRIVATE -fsanitize=fuzzer)
