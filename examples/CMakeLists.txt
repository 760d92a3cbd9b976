# Part of Orrery's own build, and also a project of its own against an installed package.
cmake_minimum_required(VERSION 3.21)
project(orrery_examples LANGUAGES C)

set(ORRERY_LIBRARY orrery::orrery CACHE STRING "orrery::orrery or orrery::orrery_static")
if(NOT TARGET orrery::orrery)
  find_package(orrery 1.0 REQUIRED)
endif()
find_package(Threads REQUIRED)

foreach(example quickstart boids city zone zone_next arena)
  string(REPLACE _next "" folder ${example})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_executable(${example} ${sources})
  set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(${example} PRIVATE ${ORRERY_LIBRARY} Threads::Threads m)
endforeach()
target_compile_definitions(zone_next PRIVATE ZONE_NEXT)
target_link_libraries(arena PRIVATE orrery::decoder)
