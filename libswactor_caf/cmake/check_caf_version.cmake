# Stops the configuration unless the CAF that was found is a supported one.

block()
  # CAF's package and its source tree both set CAF_VERSION. Debian's 0.17 has
  # no package, and only its header gives the version.
  if(NOT CAF_VERSION AND CAF_INCLUDE_DIR)
    file(STRINGS ${CAF_INCLUDE_DIR}/caf/config.hpp definition
         REGEX "^#define CAF_VERSION [0-9]+$")
    if(definition MATCHES "([0-9]+)$")
      math(EXPR minor "${CMAKE_MATCH_1} / 100")
      math(EXPR patch "${CMAKE_MATCH_1} % 100")
      set(CAF_VERSION 0.${minor}.${patch})
    endif()
  endif()
  if(CAF_VERSION AND NOT CAF_VERSION VERSION_EQUAL 0.17.6
     AND (CAF_VERSION VERSION_LESS 1.0.2 OR CAF_VERSION VERSION_GREATER_EQUAL 2))
    message(FATAL_ERROR "swactor_caf needs CAF 0.17.6 or a 1.x release from 1.0.2 on, "
                        "but found ${CAF_VERSION}; name another in CMAKE_PREFIX_PATH.")
  endif()
endblock()
