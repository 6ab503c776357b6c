find_package(Catch2 2 REQUIRED)
include(Catch)

# Tests are executables, so their precompiled headers are not position-independent.
set(BUILD_SHARED_LIBS OFF)
swactor_add_pch(test_std_pch HEADERS <catch2/catch.hpp> USES Catch2::Catch2 OPTIONS -O0)
swactor_add_pch(test_caf_pch HEADERS <caf/all.hpp> <catch2/catch.hpp>
                USES CAF::core Catch2::Catch2 OPTIONS -O0)

add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC Catch2::Catch2)
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_main INTERFACE
                           SWACTOR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(test_main PUBLIC -O0)

# In seconds.
set(test_timeout 180)
if(SWACTOR_SANITIZERS)
  set(test_timeout 600)
endif()

# swactor_add_tests(DIRECTORY PCH std|caf USES target... [RUNS_PROGRAMS]
#                   [SOURCES file...] [PROPERTIES property value...])
#
# Builds the files of DIRECTORY into <last part of DIRECTORY>-tests, with one
# CTest for each case and that part as their label.
function(swactor_add_tests directory)
  cmake_parse_arguments(PARSE_ARGV 1 arg "RUNS_PROGRAMS" "PCH" "USES;SOURCES;PROPERTIES")
  cmake_path(GET directory FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.cpp)
  add_executable(${name}-tests ${sources} ${arg_SOURCES})
  target_link_libraries(${name}-tests PRIVATE test_main ${arg_USES})
  swactor_reuse_pch(${name}-tests test_${arg_PCH}_pch)
  if(arg_RUNS_PROGRAMS)
    add_dependencies(${name}-tests swactor-node swactorctl)
    target_compile_definitions(${name}-tests PRIVATE
                               SWACTOR_BIN_DIR="$<TARGET_FILE_DIR:swactor-node>")
  endif()
  catch_discover_tests(${name}-tests
                       PROPERTIES TIMEOUT ${test_timeout} LABELS ${name} ${arg_PROPERTIES})
endfunction()

add_subdirectory(unit)
add_subdirectory(simulation)
add_subdirectory(chaos)
add_subdirectory(integration)
add_subdirectory(fuzz)
add_subdirectory(docs)

add_test(NAME "an unsupported CAF is refused at configure time"
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packaging/check_unsupported_caf
                 ${CMAKE_COMMAND} ${PROJECT_SOURCE_DIR})

# scripts/check-package builds these as a separate project; this is for the linter.
add_library(consumer_sources OBJECT EXCLUDE_FROM_ALL packaging/local.cpp packaging/node.cpp)
target_link_libraries(consumer_sources PRIVATE swactor::program)
set_target_properties(consumer_sources PROPERTIES UNITY_BUILD OFF)

# Each benchmark runs at a small size, and fails unless it has done all its work.
set(workloads_with_baseline restart storm dynamic_storm group static dynamic register)
foreach(workload IN LISTS workloads_with_baseline
        ITEMS rest ref deep wide tasks health
        observers subscribers endurance idle status config failover
        failover_exclusive remote_ref cluster_add adopt node placement operate
        programs)
  add_test(NAME bench_${workload} COMMAND swactor-bench ${workload} 20)
  list(APPEND benchmarks bench_${workload})
  if(workload IN_LIST workloads_with_baseline)
    add_test(NAME baseline_${workload}
             COMMAND swactor-bench --baseline ${workload} 20)
    list(APPEND benchmarks baseline_${workload})
  endif()
endforeach()
set_tests_properties(${benchmarks} PROPERTIES TIMEOUT ${test_timeout} LABELS bench)
