file(GLOB sources CONFIGURE_DEPENDS engine/*.cpp)
add_library(simulation ${sources})
target_link_libraries(simulation PUBLIC swactor_raft swactor_worker)
target_include_directories(simulation PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(simulation PRIVATE -O2)

add_executable(swactor-sim main.cpp)
target_link_libraries(swactor-sim PRIVATE simulation)

if(SWACTOR_SANITIZERS)
  set(seeds 100)
else()
  set(seeds 2000)
endif()
add_test(NAME "the simulator finds no invariant violation in ${seeds} seeds"
         COMMAND swactor-sim --seeds 1..${seeds})
set_tests_properties("the simulator finds no invariant violation in ${seeds} seeds"
                     PROPERTIES TIMEOUT ${test_timeout} LABELS scenarios)

swactor_add_tests(scenarios PCH std USES simulation)
