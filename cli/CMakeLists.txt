orrery_need(ORRERY_SHELL_NEEDS SHELL libedit yajl libutf8proc sqlite3>=3.38 libxxhash)
find_library(ORRERY_CSV_LIBRARY csv)
find_path(ORRERY_CSV_INCLUDE_DIR csv.h)
if(NOT ORRERY_CSV_LIBRARY OR NOT ORRERY_CSV_INCLUDE_DIR)
  orrery_refuse(SHELL libcsv libcsv-dev "it is not found")
endif()

# Everything but main(), as an archive that the fuzz targets link too.
file(GLOB shell_sources CONFIGURE_DEPENDS */*.c)
list(FILTER shell_sources EXCLUDE REGEX "/(cluster|explore)/[^/]*$")
add_library(orrery_shell_parts STATIC ${shell_sources})
target_include_directories(orrery_shell_parts PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(orrery_shell_parts SYSTEM PUBLIC ${ORRERY_CSV_INCLUDE_DIR})
target_link_libraries(orrery_shell_parts PUBLIC
  orrery_static PkgConfig::ORRERY_SHELL_NEEDS ${ORRERY_CSV_LIBRARY} m)

add_executable(orrery_shell main.c)
set_target_properties(orrery_shell PROPERTIES
  OUTPUT_NAME orrery RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(orrery_shell PRIVATE orrery_shell_parts)

option(ORRERY_BUILD_EXPLORER "Build the shell's explorer, which needs libmicrohttpd" ON)
if(ORRERY_BUILD_EXPLORER)
  add_subdirectory(explore)
  target_link_libraries(orrery_shell PRIVATE orrery_explorer)
  target_compile_definitions(orrery_shell PRIVATE ORRERY_HAS_EXPLORER)
endif()

# A program of its own, so that the shell needs no libpq.
if(ORRERY_BUILD_CLUSTER)
  add_executable(orrery_cluster_command cluster/main.c cluster/snapshot.c cluster/status.c)
  set_target_properties(orrery_cluster_command PROPERTIES
    OUTPUT_NAME orrery-cluster RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(orrery_cluster_command PRIVATE orrery_shell_parts orrery_cluster_static)
endif()

# For the lint's check of rings.
set(objects "$<TARGET_OBJECTS:orrery_objects>;$<TARGET_OBJECTS:orrery_shell_parts>")
if(ORRERY_BUILD_EXPLORER)
  list(APPEND objects "$<TARGET_OBJECTS:orrery_explorer>")
endif()
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/objects.txt CONTENT "$<JOIN:${objects},\n>\n")
