# Debian's CAF 0.17 has no CMake package, so this makes the targets CAF::PART.
function(swactor_find_caf_without_package)
  foreach(part IN LISTS ARGN)
    if(NOT TARGET CAF::${part})
      find_path(CAF_INCLUDE_DIR caf/actor_system.hpp REQUIRED)
      find_library(CAF_${part}_LIBRARY caf_${part} REQUIRED)
      add_library(CAF::${part} UNKNOWN IMPORTED GLOBAL)
      set_target_properties(CAF::${part} PROPERTIES
        IMPORTED_LOCATION ${CAF_${part}_LIBRARY}
        INTERFACE_INCLUDE_DIRECTORIES ${CAF_INCLUDE_DIR})
    endif()
  endforeach()
endfunction()
