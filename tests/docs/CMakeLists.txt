# Checks the code, the configs and the links in the manual.

add_executable(docs-tests configs.cpp)
target_link_libraries(docs-tests PRIVATE test_main swactor_config)
catch_discover_tests(docs-tests PROPERTIES TIMEOUT ${test_timeout} LABELS docs)

if(NOT SWACTOR_SANITIZERS)
  set(include_directories $<TARGET_PROPERTY:swactor_caf_program,INTERFACE_INCLUDE_DIRECTORIES>)
  add_test(NAME "the manual's code compiles and its links resolve"
    COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/pages.py
            ${CMAKE_CXX_COMPILER} "-I$<JOIN:${include_directories},;-I>"
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMAND_EXPAND_LISTS)
  set_tests_properties("the manual's code compiles and its links resolve"
                       PROPERTIES TIMEOUT 600 LABELS docs)
endif()
