# The suites that need PostgreSQL. The target `cluster_suites` builds them, and they run only under
# `postgres.sh ctest -C cluster`.
pkg_check_modules(LIBPQ REQUIRED IMPORTED_TARGET libpq)

# An archive, so that a suite links only the helpers that it calls.
file(GLOB helpers CONFIGURE_DEPENDS *.c)
list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
add_library(cluster_support STATIC ${helpers})
target_link_libraries(cluster_support PUBLIC
  orrery_cluster_checked test_support PkgConfig::LIBPQ)

# orrery_cluster_test(NAME COMMAND...) makes the CTest test cluster.NAME.
function(orrery_cluster_test name)
  add_test(NAME cluster.${name} COMMAND ${ARGN} CONFIGURATIONS cluster)
  set_tests_properties(cluster.${name} PROPERTIES LABELS cluster)
endfunction()

add_custom_target(cluster_suites)
file(GLOB suites CONFIGURE_DEPENDS test_*.c)
if(NOT ORRERY_BUILD_SHELL)
  list(FILTER suites EXCLUDE REGEX "/test_status_command\\.c$")
endif()
foreach(suite ${suites})
  string(REGEX REPLACE ".*/test_(.*)\\.c$" "\\1" name ${suite})
  add_executable(test_cluster_${name} ${suite})
  set_target_properties(test_cluster_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(test_cluster_${name} PRIVATE cluster_support)
  add_dependencies(cluster_suites test_cluster_${name})
  orrery_cluster_test(${name} test_cluster_${name})
endforeach()

target_compile_definitions(test_cluster_release PRIVATE
  RELEASE_FOLDER="${PROJECT_SOURCE_DIR}/tests/release")

if(ORRERY_BUILD_SHELL)
  pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
  target_link_libraries(test_cluster_status_command PRIVATE test_shell_driver PkgConfig::JANSSON)
  target_compile_definitions(test_cluster_status_command PRIVATE
    COMMAND_PATH="$<TARGET_FILE:orrery_cluster_command>")
  add_dependencies(test_cluster_status_command orrery_cluster_command)
endif()
if(ORRERY_BUILD_SHELL AND ORRERY_BUILD_EXAMPLES)
  add_dependencies(cluster_suites cluster_server cluster_census)
  orrery_cluster_test(demo ${CMAKE_CURRENT_SOURCE_DIR}/demo.sh
    $<TARGET_FILE_DIR:cluster_server> $<TARGET_FILE:orrery_cluster_command>)
endif()

if(NOT ORRERY_SANITIZE AND NOT ORRERY_ASSERTIONS)
  set(release ${PROJECT_SOURCE_DIR}/tests/release)
  add_dependencies(cluster_suites orrery_cluster orrery_cluster_static)
  orrery_cluster_test(exports ${release}/exports.sh ${CMAKE_NM} $<TARGET_FILE:orrery_cluster>
    $<TARGET_FILE:orrery_cluster_static> ${PROJECT_SOURCE_DIR}/net/cluster/include
    ${release}/cluster_abi.h)
  if(ORRERY_INSTALL AND ORRERY_BUILD_SHELL)
    add_dependencies(cluster_suites orrery_shell orrery_decoder)
    orrery_cluster_test(installed ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh
      ${PROJECT_BINARY_DIR} ${CMAKE_C_COMPILER})
  endif()
endif()

if(NOT ORRERY_SANITIZE)
  add_dependencies(cluster_suites orrery_bench)
  orrery_cluster_test(bench orrery_bench --tiny
    zone_shipped commit_shipped take_over hand_over ship_rate cluster_load)
endif()

# For the lint's check of rings.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/cluster_objects.txt
  CONTENT "$<JOIN:$<TARGET_OBJECTS:orrery_cluster_objects>,\n>\n")
