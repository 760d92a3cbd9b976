add_library(test_shell_driver STATIC driver.c)
target_link_libraries(test_shell_driver PUBLIC test_support)
target_compile_definitions(test_shell_driver PUBLIC SHELL_PATH="$<TARGET_FILE:orrery_shell>")

file(GLOB suites CONFIGURE_DEPENDS test_*.c)
foreach(suite ${suites})
  string(REGEX REPLACE ".*/test_(.*)\\.c$" "\\1" name ${suite})
  orrery_suite(cli ${name})
  target_link_libraries(test_cli_${name} PRIVATE test_shell_driver)
  add_dependencies(test_cli_${name} orrery_shell)
endforeach()

if(ORRERY_BUILD_EXPLORER)
  add_library(test_explorer_client STATIC explore/client.c)
  target_link_libraries(test_explorer_client PUBLIC test_shell_driver)
  target_compile_definitions(test_explorer_client PUBLIC
    RELEASE_FOLDER="${PROJECT_SOURCE_DIR}/tests/release")
  foreach(name http map moments)
    add_executable(test_explore_${name} explore/test_${name}.c)
    set_target_properties(test_explore_${name} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    target_link_libraries(test_explore_${name} PRIVATE test_explorer_client)
    add_dependencies(test_explore_${name} orrery_shell)
    add_test(NAME explore.${name} COMMAND test_explore_${name})
  endforeach()
endif()

add_test(NAME cli.operations COMMAND ${PROJECT_SOURCE_DIR}/tests/examples/operations.sh
  $<TARGET_FILE:orrery_shell> ${PROJECT_SOURCE_DIR}/docs/operations.md)

# This suite compiles a generated header into a module, which calls back into the suite's library.
set_target_properties(test_cli_schema PROPERTIES ENABLE_EXPORTS ON)
target_link_options(test_cli_schema PRIVATE LINKER:--undefined=orr_register)
target_link_libraries(test_cli_schema PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(test_cli_schema PRIVATE
  COMPILER_PATH="${CMAKE_C_COMPILER}" INCLUDE_PATH="${PROJECT_SOURCE_DIR}/include")
target_link_libraries(test_cli_terminal PRIVATE util)
