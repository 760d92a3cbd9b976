orrery_need(CHECK TESTS check)

# An archive, so that a suite links only the helpers that it calls.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC
  orrery_checked orrery_decoder PkgConfig::ORRERY_NEEDS PkgConfig::CHECK Threads::Threads m)

# orrery_suite(FOLDER NAME [SOURCE...]) makes FOLDER/test_NAME.c the CTest test FOLDER.NAME.
function(orrery_suite folder name)
  add_executable(test_${folder}_${name}
    ${PROJECT_SOURCE_DIR}/tests/${folder}/test_${name}.c ${ARGN})
  set_target_properties(test_${folder}_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(test_${folder}_${name} PRIVATE test_support)
  add_test(NAME ${folder}.${name} COMMAND test_${folder}_${name})
endfunction()

foreach(folder base schema storage spatial txn engine net)
  file(GLOB suites CONFIGURE_DEPENDS ${folder}/test_*.c)
  foreach(suite ${suites})
    string(REGEX REPLACE ".*/test_(.*)\\.c$" "\\1" name ${suite})
    orrery_suite(${folder} ${name})
  endforeach()
endforeach()

target_sources(test_engine_shrinking PRIVATE bench/dwindling.c)
target_compile_definitions(test_engine_outages PRIVATE
  RELEASE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/release")

add_test(NAME checks.planted
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/checks/planted.sh ${CMAKE_C_COMPILER})
if(NOT ORRERY_SANITIZE)
  add_test(NAME checks.bounds
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/checks/bounds.sh ${CMAKE_COMMAND} ${CMAKE_C_COMPILER})
  # What came after the compiler's name in CC, and where the dependencies' headers are.
  set(bounds_flags ${CMAKE_C_COMPILER_ARG1} ${ORRERY_NEEDS_INCLUDE_DIRS})
  list(TRANSFORM bounds_flags PREPEND -idirafter REGEX ^/)
  list(JOIN bounds_flags " " bounds_flags)
  set_tests_properties(checks.bounds PROPERTIES ENVIRONMENT "CFLAGS=${bounds_flags}")
endif()

if(ORRERY_BUILD_EXAMPLES)
  add_test(NAME examples.boids COMMAND boids)
  add_test(NAME examples.arena
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples/arena.sh $<TARGET_FILE:arena>)
endif()

if(CMAKE_CXX_COMPILER_LOADED)
  add_subdirectory(cpp)
  if(ORRERY_BUILD_SHELL AND NOT ORRERY_SANITIZE)
    add_test(NAME headers.standards COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/headers/standards.sh
      ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER} $<TARGET_FILE:orrery_shell> $<TARGET_FILE:orrery>)
  endif()
endif()

if(ORRERY_BUILD_SHELL)
  add_subdirectory(cli)
endif()

if(ORRERY_BUILD_CLUSTER)
  add_subdirectory(cluster EXCLUDE_FROM_ALL)
endif()

option(ORRERY_BUILD_FUZZERS "Build the libFuzzer targets, with clang" OFF)
if(ORRERY_BUILD_SHELL AND ORRERY_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()

if(NOT ORRERY_SANITIZE)
  add_subdirectory(work)
endif()

add_subdirectory(release)
if(ORRERY_BUILD_EXAMPLES AND ORRERY_BUILD_SHELL)
  add_test(NAME examples.zone COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples/zone.sh
    $<TARGET_FILE:release_1_0_old_zone> $<TARGET_FILE:zone> $<TARGET_FILE:zone_next>
    $<TARGET_FILE:orrery_shell>)
endif()
add_subdirectory(bench)
