orrery_need(ORRERY_CLUSTER_NEEDS CLUSTER libpq libzstd libxxhash)

add_library(orrery_cluster_objects OBJECT
  address.c
  calls.c
  chain.c
  download.c
  forecast.c
  home.c
  join.c
  lease.c
  mail.c
  open.c
  operators.c
  parcels.c
  piece.c
  poll.c
  postgres.c
  sender.c
  shared.c
  shipper.c
  standby.c
  tables.c
  thread.c
  upload.c)
# The shared library has its own copy of the plumbing, so it can reach only the public API.
set(plumbing callback.c cores.c cpu.c error.c heap.c log.c quota.c sized.c thread.c utf8.c uuid.c
  vec.c)
list(TRANSFORM plumbing PREPEND ${PROJECT_SOURCE_DIR}/base/)
add_library(orrery_cluster SHARED $<TARGET_OBJECTS:orrery_cluster_objects> ${plumbing})
add_library(orrery_cluster_static STATIC $<TARGET_OBJECTS:orrery_cluster_objects>)
foreach(target orrery_cluster_objects orrery_cluster)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include include)
endforeach()
target_link_libraries(orrery_cluster_objects PRIVATE PkgConfig::ORRERY_CLUSTER_NEEDS)

foreach(kind "" _static)
  add_library(orrery::cluster${kind} ALIAS orrery_cluster${kind})
  set_target_properties(orrery_cluster${kind} PROPERTIES
    OUTPUT_NAME orrery_cluster EXPORT_NAME cluster${kind}
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_include_directories(orrery_cluster${kind} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(orrery_cluster${kind} PUBLIC orrery${kind} PRIVATE
    $<BUILD_INTERFACE:PkgConfig::ORRERY_CLUSTER_NEEDS> "$<INSTALL_INTERFACE:pq;zstd;xxhash>"
    Threads::Threads m)
endforeach()
set_target_properties(orrery_cluster PROPERTIES
  ${ORRERY_SO_VERSIONS} LINK_DEPENDS ${version_script})
target_link_options(orrery_cluster PRIVATE "LINKER:--version-script=${version_script}")

if(TARGET orrery_checked)
  add_library(orrery_cluster_checked STATIC $<TARGET_OBJECTS:orrery_cluster_objects>)
  target_include_directories(orrery_cluster_checked PUBLIC include)
  target_link_libraries(orrery_cluster_checked PUBLIC
    orrery_checked PkgConfig::ORRERY_CLUSTER_NEEDS)
endif()
