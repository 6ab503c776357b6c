# A consumer project. scripts/check-package builds it with each supported method.

cmake_minimum_required(VERSION 4.4)
project(consumer CXX)

if(FROM_GIT)
  include(FetchContent)
  FetchContent_Declare(swactor_caf GIT_REPOSITORY ${FROM_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(swactor_caf)
  foreach(internal_target IN ITEMS swactorctl util-tests)
    if(TARGET ${internal_target})
      message(FATAL_ERROR "The consumer project must not import the target ${internal_target}")
    endif()
  endforeach()
elseif(LOCAL_ONLY)
  find_package(swactor_caf 0.1 REQUIRED COMPONENTS local)
else()
  find_package(swactor_caf 0.1 REQUIRED)
endif()

add_executable(local local.cpp)
target_link_libraries(local PRIVATE swactor::local)

if(NOT LOCAL_ONLY)
  add_executable(my-node node.cpp)
  target_link_libraries(my-node PRIVATE swactor::swactor_caf swactor::program)
endif()
