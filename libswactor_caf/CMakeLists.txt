# The components in dependency order. docs/architecture.md describes them.

include(cmake/caf_without_package.cmake)
include(cmake/components.cmake)

set(SWACTOR_FIRST_TYPE_ID 20000 CACHE STRING
    "The first of the 64 CAF type ids that the library uses")

# -- supervision within one process --------------------------------------------

set(package_part local)

find_package(Threads REQUIRED)
if(NOT TARGET CAF::core)
  find_package(CAF CONFIG QUIET)
endif()
swactor_find_caf_without_package(core)
include(cmake/check_caf_version.cmake)

swactor_add_pch(swactor_std_pch)
swactor_add_pch(swactor_caf_pch HEADERS <caf/all.hpp> USES CAF::core)

file(GLOB_RECURSE public_headers CONFIGURE_DEPENDS include/*.hpp)
add_library(swactor_api INTERFACE)
set_target_properties(swactor_api PROPERTIES EXPORT_NAME internal_api)
target_sources(swactor_api
  INTERFACE FILE_SET HEADERS BASE_DIRS include FILES ${public_headers})
target_compile_features(swactor_api INTERFACE cxx_std_23)
target_compile_definitions(swactor_api
  INTERFACE SWACTOR_FIRST_TYPE_ID=${SWACTOR_FIRST_TYPE_ID})
target_link_libraries(swactor_api INTERFACE Threads::Threads)
set_property(GLOBAL APPEND PROPERTY swactor_local_targets swactor_api)

swactor_add_component(util PCH std SIMULATED USES swactor_api)
swactor_add_component(policy PCH std SIMULATED USES swactor_util)
swactor_add_component(supervision PCH std SIMULATED USES swactor_policy)
swactor_add_component(caf_compat PCH caf USES swactor_util CAF::core)
swactor_add_component(runtime PCH caf USES swactor_supervision swactor_caf_compat)
swactor_add_public_target(swactor_caf_local local swactor_runtime swactor_api CAF::core)

if(NOT SWACTOR_CLUSTER)
  return()
endif()

# -- supervision across a cluster ----------------------------------------------

set(package_part cluster)
option(SWACTOR_ETCD "Let clusters coordinate through etcd" ON)

find_package(Boost 1.74 CONFIG REQUIRED)
find_package(tomlplusplus REQUIRED)
swactor_find_caf_without_package(io openssl)
# The package of CAF 1 names OpenSSL's targets without finding them, so they must
# be visible wherever a project above this one has found CAF.
find_package(OpenSSL 3 REQUIRED GLOBAL)
# The installed package does not need header-only dependencies.
set(boost_headers $<BUILD_LOCAL_INTERFACE:Boost::headers>)

swactor_add_component(security PCH std USES swactor_util OpenSSL::SSL)
swactor_add_component(coordination PCH std SIMULATED USES swactor_util)
swactor_add_component(coordination/raft PCH std SIMULATED
  USES swactor_coordination PRIVATE ${boost_headers})
swactor_add_component(protocol PCH std SIMULATED
  USES swactor_supervision swactor_coordination)
swactor_add_component(placement PCH std SIMULATED USES swactor_policy)
swactor_add_component(controller PCH std SIMULATED
  USES swactor_protocol swactor_placement)
swactor_add_component(worker PCH std SIMULATED USES swactor_controller)
swactor_add_component(config PCH std
  USES swactor_supervision swactor_coordination PRIVATE tomlplusplus::tomlplusplus)
swactor_add_component(caf_compat/io PCH caf USES swactor_caf_compat CAF::io CAF::openssl)
swactor_add_component(net PCH caf
  USES swactor_runtime swactor_io swactor_security swactor_protocol ${boost_headers})
swactor_add_component(node PCH caf
  USES swactor_net swactor_worker swactor_raft swactor_config)
swactor_add_public_target(swactor_caf swactor_caf swactor_node
  swactor_caf_local CAF::io CAF::openssl OpenSSL::SSL)

if(SWACTOR_ETCD)
  find_package(nlohmann_json 3 REQUIRED)
  swactor_add_component(coordination/etcd PCH std
    USES swactor_coordination swactor_security
    PRIVATE ${boost_headers} nlohmann_json::nlohmann_json)
  target_link_libraries(swactor_node PRIVATE swactor_etcd)
  target_compile_definitions(swactor_config PRIVATE SWACTOR_ETCD)
  target_compile_definitions(swactor_node PRIVATE SWACTOR_ETCD)
endif()

# Beast is slow to compile. Its version 1.74 uses std::aligned_storage, of which
# clang warns even in a system header.
set_source_files_properties(src/coordination/etcd/http_client.cpp src/http/server.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

if(NOT SWACTOR_PROGRAM)
  return()
endif()

# -- a node program ------------------------------------------------------------

set(package_part program)
option(SWACTOR_HTTP "Build the dashboard, metrics and health checks" ON)

find_package(Boost CONFIG REQUIRED COMPONENTS program_options)
find_package(nlohmann_json 3 REQUIRED)

swactor_add_component(json PCH std USES swactor_util nlohmann_json::nlohmann_json)
swactor_add_component(cli PCH caf USES swactor_node swactor_json Boost::program_options)
target_compile_definitions(swactor_cli PRIVATE
  SWACTOR_VERSION="${PROJECT_VERSION}" SWACTOR_WITH_HTTP=$<BOOL:${SWACTOR_HTTP}>)
swactor_add_public_target(swactor_caf_program program swactor_cli
  swactor_caf Boost::program_options)

if(SWACTOR_HTTP)
  find_package(prometheus-cpp CONFIG REQUIRED)
  swactor_add_component(http PCH caf USES swactor_node swactor_json
    PRIVATE prometheus-cpp::core)
  target_compile_definitions(swactor_http PRIVATE SWACTOR_VERSION="${PROJECT_VERSION}")
  target_link_libraries(swactor_cli PRIVATE swactor_http)
  swactor_add_public_target(swactor_caf_http http swactor_http swactor_caf)

  # Each file of the dashboard becomes a variable of its name.
  file(GLOB dashboard CONFIGURE_DEPENDS src/http/dashboard/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${dashboard})
  foreach(path IN LISTS dashboard)
    cmake_path(GET path FILENAME name)
    file(READ ${path} ${name})
  endforeach()
  configure_file(src/http/assets.cpp.in assets.cpp @ONLY)
  set(assets ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
  target_sources(swactor_http PRIVATE ${assets})
  set_source_files_properties(${assets} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
