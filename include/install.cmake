# What `cmake --install` and `cpack` give. Every path in it is relative, so it can be moved.
#
# The cluster library is a component of its own, and so a .deb of its own: the rest needs no libpq.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/orrery)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX
  BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig OUTPUT_VARIABLE pc_to_prefix)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
  BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE pc_include)

function(orrery_install_pc name)
  configure_file(include/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# orrery_install_libraries(EXPORT TARGET...)
function(orrery_install_libraries export)
  install(TARGETS ${ARGN} EXPORT ${export} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${export} NAMESPACE orrery:: DESTINATION ${package_folder})
endfunction()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME core)
install(DIRECTORY include/orrery TYPE INCLUDE PATTERN .clang-format EXCLUDE)
install(FILES net/decoder/orrery_decoder.h TYPE INCLUDE)
install(FILES net/decoder/orrery_decoder.h net/decoder/orrery_decoder.c
  DESTINATION ${CMAKE_INSTALL_DATADIR}/orrery/decoder)
orrery_install_libraries(orrery-targets orrery orrery_static orrery_decoder)
orrery_install_pc(orrery)
orrery_install_pc(orrery-decoder)
write_basic_package_version_file(orrery-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES include/orrery-config.cmake ${PROJECT_BINARY_DIR}/orrery-config-version.cmake
  DESTINATION ${package_folder})
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
if(ORRERY_BUILD_SHELL)
  install(TARGETS orrery_shell)
  install(FILES cli/orrery.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME cluster)
if(ORRERY_BUILD_CLUSTER)
  install(DIRECTORY net/cluster/include/orrery TYPE INCLUDE)
  set_target_properties(orrery_cluster PROPERTIES INSTALL_RPATH $ORIGIN)
  orrery_install_libraries(orrery-cluster-targets orrery_cluster orrery_cluster_static)
  orrery_install_pc(orrery-cluster)
endif()
if(TARGET orrery_cluster_command)
  install(TARGETS orrery_cluster_command)
  install(FILES cli/cluster/orrery-cluster.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The Orrery maintainers")
set(CPACK_PACKAGE_VENDOR Orrery)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR})
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# A program that was built on one release runs on every later one.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_CORE_PACKAGE_NAME orrery)
set(CPACK_DEBIAN_CORE_DESCRIPTION
  "The library, the clients' decoder, their headers, and the shell that inspects a database.")
set(CPACK_DEBIAN_CORE_PACKAGE_SUGGESTS "liblmdb-dev, libsqlite3-dev, libxxhash-dev")
set(CPACK_DEBIAN_CLUSTER_DESCRIPTION "Standbys and hand-over between zones, on PostgreSQL.")
set(CPACK_DEBIAN_CLUSTER_PACKAGE_DEPENDS "orrery (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_CLUSTER_PACKAGE_SUGGESTS "libpq-dev, libzstd-dev")
include(CPack)
