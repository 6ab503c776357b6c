function(swactor_add_app name directory)
  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.cpp)
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE swactor_cli)
  swactor_reuse_pch(${name} swactor_app_pch)
endfunction()

# The library's precompiled header may be position-independent, and these are not.
block()
  set(BUILD_SHARED_LIBS OFF)
  swactor_add_pch(swactor_app_pch HEADERS <caf/all.hpp> <future> USES CAF::core)
endblock()

swactor_add_app(swactor-node node)
swactor_add_app(swactorctl ctl)

add_subdirectory(samples)
