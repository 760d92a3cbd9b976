# The guards on what a release has promised, and the trial of the docs' samples.
orrery_suite(release abi)
orrery_suite(release format)
target_compile_definitions(test_release_format PRIVATE RELEASE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

if(NOT ORRERY_SANITIZE)
  add_test(NAME release.exports COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/exports.sh
    ${CMAKE_NM} $<TARGET_FILE:orrery> $<TARGET_FILE:orrery_static> ${PROJECT_SOURCE_DIR}/include)
endif()
if(ORRERY_BUILD_SHELL)
  add_test(NAME release.samples COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/samples.sh
    ${PROJECT_SOURCE_DIR} ${CMAKE_C_COMPILER} $<TARGET_FILE:orrery_shell>)
endif()
if(ORRERY_BUILD_SHELL AND ORRERY_BUILD_EXAMPLES)
  add_test(NAME release.zone COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/zone.sh
    $<TARGET_FILE:zone> $<TARGET_FILE:zone_next> $<TARGET_FILE:orrery_shell>)
endif()
