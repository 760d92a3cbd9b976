# The guards on what a release has promised, and the trial of the docs' samples.
orrery_suite(release abi)
target_include_directories(test_release_abi PRIVATE ${PROJECT_SOURCE_DIR}/net/cluster/include)
foreach(suite format format_2 upgrade)
  orrery_suite(release ${suite})
  target_compile_definitions(test_release_${suite} PRIVATE
    RELEASE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()
target_sources(test_release_format_2 PRIVATE realm.c)

if(NOT ORRERY_SANITIZE AND NOT ORRERY_ASSERTIONS)
  add_test(NAME release.exports COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/exports.sh
    ${CMAKE_NM} $<TARGET_FILE:orrery> $<TARGET_FILE:orrery_static> ${PROJECT_SOURCE_DIR}/include
    ${CMAKE_CURRENT_SOURCE_DIR}/abi.h)
  add_test(NAME release.soname COMMAND ${CMAKE_OBJDUMP} -p $<TARGET_FILE:orrery>)
  set_tests_properties(release.soname PROPERTIES
    PASS_REGULAR_EXPRESSION "SONAME +liborrery\\.so\\.1\n")
  add_test(NAME release.decoder.c99 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/decoder.sh
    ${CMAKE_NM} ${CMAKE_C_COMPILER} -std=c99)
  if(CMAKE_CXX_COMPILER_LOADED)
    add_test(NAME release.decoder.cxx COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/decoder.sh
      ${CMAKE_NM} ${CMAKE_CXX_COMPILER} -std=c++11 -x c++)
  endif()
endif()
if(NOT ORRERY_BUILD_SHELL)
  return()
endif()
add_test(NAME release.samples COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/samples.sh
  ${PROJECT_SOURCE_DIR} ${CMAKE_C_COMPILER} $<TARGET_FILE:orrery_shell> ${CMAKE_CXX_COMPILER})

add_test(NAME release.1.0.shell
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/shell.sh $<TARGET_FILE:orrery_shell>)

# Release 1.0's examples on today's shared library. With its own headers they stand for a program
# that was built then, and with today's for one that is built again.
foreach(headers old new)
  set(prefix release_1_0_${headers})
  foreach(example quickstart city zone zone_next)
    string(REPLACE _next "" folder ${example})
    file(GLOB sources 1.0/examples/${folder}/*.c)
    add_executable(${prefix}_${example} ${sources})
    target_link_libraries(${prefix}_${example} PRIVATE orrery Threads::Threads m)
    if(headers STREQUAL old)
      target_include_directories(${prefix}_${example} BEFORE PRIVATE 1.0/include)
    else()
      # The linters see these sources with their own headers, and today's with today's examples.
      set_target_properties(${prefix}_${example} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    endif()
  endforeach()
  target_compile_definitions(${prefix}_zone_next PRIVATE ZONE_NEXT)
  add_test(NAME release.1.0.zone.${headers}_headers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/zone.sh
    $<TARGET_FILE:${prefix}_zone> $<TARGET_FILE:${prefix}_zone_next> $<TARGET_FILE:orrery_shell>)
  add_test(NAME release.1.0.examples.${headers}_headers
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples.sh
    $<TARGET_FILE:${prefix}_quickstart> $<TARGET_FILE:${prefix}_city> $<TARGET_FILE:orrery_shell>)
endforeach()
