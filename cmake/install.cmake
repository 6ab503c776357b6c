# What `cmake --install` puts where.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/swactor_caf)

# Each part has an export file of its own, so that a user needs only the
# dependencies of the parts in use.
set(parts)
foreach(part IN ITEMS local cluster program)
  get_property(targets GLOBAL PROPERTY swactor_${part}_targets)
  if(NOT targets)
    continue()
  endif()
  list(APPEND parts ${part})
  set_target_properties(${targets} PROPERTIES
    INSTALL_RPATH_USE_LINK_PATH ON
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  set_property(TARGET ${targets} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  install(TARGETS ${targets} EXPORT ${part} FILE_SET HEADERS)
  install(EXPORT ${part} NAMESPACE swactor:: DESTINATION ${package_dir})
endforeach()

configure_file(cmake/swactor_caf-config.cmake.in swactor_caf-config.cmake @ONLY)
write_basic_package_version_file(swactor_caf-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/swactor_caf-config.cmake
              ${PROJECT_BINARY_DIR}/swactor_caf-config-version.cmake
              libswactor_caf/cmake/caf_without_package.cmake
        DESTINATION ${package_dir})

if(NOT TARGET swactor-node)
  return()
endif()

set(share ${CMAKE_INSTALL_DATADIR})
if(BUILD_SHARED_LIBS)
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR}
       ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET swactor-node swactorctl APPEND
               PROPERTY INSTALL_RPATH $ORIGIN/${to_libraries})
endif()
foreach(program IN ITEMS swactor-node swactorctl)
  # So that it finds a CAF that is not the system's.
  set_property(TARGET ${program} PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${program})
  install(FILES packaging/man/${program}.1
          DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES packaging/completion/${program}.bash RENAME ${program}
          DESTINATION ${share}/bash-completion/completions)
endforeach()
install(FILES packaging/swactor-node.service DESTINATION lib/systemd/system)
install(FILES packaging/swactor.sysusers RENAME swactor.conf
        DESTINATION lib/sysusers.d)
install(FILES packaging/alerts.yml DESTINATION ${share}/swactor)
install(DIRECTORY configs DESTINATION ${share}/swactor
        FILES_MATCHING PATTERN *.toml PATTERN data EXCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
