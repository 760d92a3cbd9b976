orrery_need(ORRERY_EXPLORER_NEEDS EXPLORER libmicrohttpd)

file(GLOB page_files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
add_custom_command(OUTPUT page_files.c DEPENDS ${page_files} embed.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DFILES=${page_files}" -DOUTPUT=page_files.c
    -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

file(GLOB explorer_sources CONFIGURE_DEPENDS *.c)
add_library(orrery_explorer STATIC ${explorer_sources} page_files.c)
target_link_libraries(orrery_explorer
  PUBLIC orrery_shell_parts PRIVATE PkgConfig::ORRERY_EXPLORER_NEEDS Threads::Threads)
