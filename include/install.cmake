# What `cmake --install` and `cpack` give. Every path in it is relative, so it can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/orrery)
install(DIRECTORY include/orrery TYPE INCLUDE PATTERN .clang-format EXCLUDE)
install(FILES net/decoder/orrery_decoder.h TYPE INCLUDE)
install(FILES net/decoder/orrery_decoder.h net/decoder/orrery_decoder.c
  DESTINATION ${CMAKE_INSTALL_DATADIR}/orrery/decoder)
install(TARGETS orrery orrery_static orrery_decoder EXPORT orrery-targets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(ORRERY_BUILD_CLUSTER)
  install(DIRECTORY net/cluster/include/orrery TYPE INCLUDE)
  set_target_properties(orrery_cluster PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS orrery_cluster orrery_cluster_static EXPORT orrery-targets
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endif()
install(EXPORT orrery-targets NAMESPACE orrery:: DESTINATION ${package_folder})
write_basic_package_version_file(orrery-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES include/orrery-config.cmake ${PROJECT_BINARY_DIR}/orrery-config-version.cmake
  DESTINATION ${package_folder})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX
  BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig OUTPUT_VARIABLE pc_to_prefix)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
  BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE pc_include)
configure_file(include/orrery.pc.in orrery.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/orrery.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
if(ORRERY_BUILD_CLUSTER)
  configure_file(include/orrery-cluster.pc.in orrery-cluster.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/orrery-cluster.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
if(ORRERY_BUILD_SHELL)
  install(TARGETS orrery_shell)
  install(FILES cli/orrery.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
if(TARGET orrery_cluster_command)
  install(TARGETS orrery_cluster_command)
  install(FILES cli/cluster/orrery-cluster.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The Orrery maintainers")
set(CPACK_PACKAGE_VENDOR Orrery)
set(CPACK_PACKAGE_DESCRIPTION "The library, its headers, and the shell that inspects a database.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "liblmdb-dev, libsqlite3-dev, libxxhash-dev")
include(CPack)
