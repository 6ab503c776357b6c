cmake_minimum_required(VERSION 4.4)
project(swactor_caf VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "Self-healing supervision for the C++ Actor Framework")

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "swactor_caf needs GCC 16, but ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. Set CXX to a newer one.")
endif()

include(CMakeDependentOption)
option(SWACTOR_CLUSTER "Build more than local supervision" ON)
cmake_dependent_option(SWACTOR_PROGRAM "Build swactor::program" ON
                       SWACTOR_CLUSTER OFF)
cmake_dependent_option(SWACTOR_BUILD_APPS "Build the programs"
                       ${PROJECT_IS_TOP_LEVEL} SWACTOR_PROGRAM OFF)
cmake_dependent_option(SWACTOR_BUILD_TESTS "Build the tests"
                       ${PROJECT_IS_TOP_LEVEL} SWACTOR_BUILD_APPS OFF)
option(SWACTOR_INSTALL "Make install rules" ${PROJECT_IS_TOP_LEVEL})
option(SWACTOR_WERROR "Treat compiler warnings as errors" OFF)
set(SWACTOR_SANITIZERS "" CACHE STRING "Value of -fsanitize, such as thread")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_CXX_STANDARD 23)
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

# There are no modules, and a scan for them would keep files from being grouped.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# Most compile time goes into CAF's headers and the instantiation of std::format,
# so each directory is one translation unit. The preset `dev` turns that off.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()

add_compile_options(-Wall -Wextra -Wpedantic
                    $<$<BOOL:${SWACTOR_WERROR}>:-Werror>)
if(SWACTOR_SANITIZERS)
  add_compile_options(-fsanitize=${SWACTOR_SANITIZERS} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${SWACTOR_SANITIZERS})
endif()

# Global, so that the programs and the tests can name the same packages.
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ${PROJECT_IS_TOP_LEVEL})
add_subdirectory(libswactor_caf)
if(SWACTOR_BUILD_APPS)
  add_subdirectory(apps)
  add_subdirectory(benchmarks)
endif()
if(SWACTOR_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SWACTOR_INSTALL)
  include(cmake/install.cmake)
endif()
if(SWACTOR_INSTALL AND PROJECT_IS_TOP_LEVEL)
  include(cmake/reference.cmake)
  include(cmake/deb.cmake)
endif()
