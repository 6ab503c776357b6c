# Each directory of src/ is one library, called a component.

# swactor_add_pch(NAME HEADERS header... [USES target...] [OPTIONS option...])
#
# Precompiles headers for `swactor_reuse_pch`. They must be third-party headers:
# ccache shares the result between checkouts, and with it their paths.
function(swactor_add_pch name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;USES;OPTIONS")
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
  target_compile_features(${name} PRIVATE cxx_std_23)
  target_compile_options(${name} PRIVATE ${arg_OPTIONS})
  target_link_libraries(${name} PRIVATE Threads::Threads ${arg_USES})
  target_precompile_headers(${name} PRIVATE ${arg_HEADERS}
    <algorithm> <any> <chrono> <condition_variable> <deque> <expected>
    <filesystem> <format> <functional> <list> <map> <memory> <random> <ranges>
    <set> <shared_mutex> <thread> <unordered_map> <variant>)
  if(BUILD_SHARED_LIBS)
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  endif()
endfunction()

function(swactor_reuse_pch target pch)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${pch})
  endif()
endfunction()

# swactor_add_component(DIRECTORY PCH std|caf [SIMULATED] [USES target...] [PRIVATE target...])
#
# Makes the target swactor_<last part of DIRECTORY>. Its headers are linked into
# an include directory of its own, so a component can include only the headers
# of those that it USES. SIMULATED marks a component in which the random tests
# spend their time, and which is therefore optimized under sanitizers too.
function(swactor_add_component directory)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SIMULATED" "PCH" "USES;PRIVATE")
  cmake_path(GET directory FILENAME name)
  set(target swactor_${name})
  file(GLOB sources CONFIGURE_DEPENDS src/${directory}/*.cpp)
  file(GLOB headers CONFIGURE_DEPENDS src/${directory}/*.hpp)

  set(include_root ${CMAKE_CURRENT_BINARY_DIR}/headers/${name})
  file(REMOVE_RECURSE ${include_root})
  file(MAKE_DIRECTORY ${include_root}/${directory})
  foreach(header IN LISTS headers)
    cmake_path(GET header FILENAME file_name)
    file(CREATE_LINK ${header} ${include_root}/${directory}/${file_name} SYMBOLIC)
  endforeach()

  add_library(${target} ${sources})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${include_root}>)
  target_link_libraries(${target} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME swactor_caf_${name} EXPORT_NAME internal_${name} DEFINE_SYMBOL "")
  if(arg_SIMULATED AND SWACTOR_SANITIZERS)
    target_compile_options(${target} PRIVATE -O1)
  else()
    swactor_reuse_pch(${target} swactor_${arg_PCH}_pch)
  endif()
  set_property(GLOBAL APPEND PROPERTY swactor_${package_part}_targets ${target})
endfunction()

# swactor_add_public_target(TARGET NAME COMPONENT [target...])
#
# Makes swactor::NAME, which links COMPONENT but does not expose its headers.
function(swactor_add_public_target target name component)
  add_library(${target} INTERFACE)
  add_library(swactor::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(${target} INTERFACE $<LINK_ONLY:${component}> ${ARGN})
  set_property(GLOBAL APPEND PROPERTY swactor_${package_part}_targets ${target})
endfunction()
