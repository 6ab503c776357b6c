# `cpack` makes one .deb. A machine that only runs nodes can do without what it
# recommends, which is for building programs against the library.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME swactor-caf)
set(CPACK_PACKAGE_CONTACT "The swactor_caf project")
set(CPACK_PACKAGE_DESCRIPTION
    "Supervision trees for CAF actors, in one process or across a cluster:
the library with its headers, swactor-node and swactorctl.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
string(JOIN ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS libcaf-dev libssl-dev
       libtomlplusplus-dev libboost-program-options-dev nlohmann-json3-dev
       prometheus-cpp-dev)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/postinst)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
