add_executable(adoption-tests arguments.cpp runtime_errors.cpp)
target_link_libraries(adoption-tests PRIVATE test_main swactor_runtime)
catch_discover_tests(adoption-tests PROPERTIES TIMEOUT ${test_timeout} LABELS adoption)
swactor_reuse_pch(adoption-tests test_caf_pch)

# A CAF program that embeds the library. It prints output only on a failure.
add_executable(embedding-program embedding/main.cpp)
target_include_directories(embedding-program PRIVATE ${PROJECT_SOURCE_DIR}/apps/samples)
target_link_libraries(embedding-program PRIVATE swactor::swactor_caf)
target_compile_options(embedding-program PRIVATE -O0)
swactor_reuse_pch(embedding-program swactor_sample_pch)
add_test(NAME a_caf_program_embeds_the_library_without_output
         COMMAND embedding-program --price=7)
set_tests_properties(a_caf_program_embeds_the_library_without_output
                     PROPERTIES FAIL_REGULAR_EXPRESSION .)

set(includes $<TARGET_PROPERTY:swactor::local,INTERFACE_INCLUDE_DIRECTORIES>)
add_test(NAME each_misuse_is_one_short_compile_error
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/misuse/check ${CMAKE_CXX_COMPILER}
                 "-I$<JOIN:${includes},;-I>" COMMAND_EXPAND_LISTS)

foreach(sample IN ITEMS existing_program job_queue single_writer custom_strategy)
  add_test(NAME sample_${sample}
           COMMAND ${PROJECT_SOURCE_DIR}/scripts/sample ${sample})
endforeach()
add_test(NAME an_interrupted_sample_leaks_no_processes_or_files
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/interrupt_sample)

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT ${test_timeout} LABELS adoption ENVIRONMENT
                     SWACTOR_PROGRAMS=$<TARGET_FILE_DIR:sample-before>)
