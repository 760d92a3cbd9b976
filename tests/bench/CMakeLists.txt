option(ORRERY_BENCH_PEERS "Measure beside other libraries, which need C++" OFF)

file(GLOB bench_sources CONFIGURE_DEPENDS *.c)
add_executable(orrery_bench EXCLUDE_FROM_ALL ${bench_sources})
set_target_properties(orrery_bench PROPERTIES
  OUTPUT_NAME orrery-bench RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(orrery_bench PRIVATE
  orrery_static orrery_decoder PkgConfig::ORRERY_NEEDS Threads::Threads m)
target_compile_definitions(orrery_bench PRIVATE BENCH_DEFAULT_FOLDER="${PROJECT_BINARY_DIR}")
# These reach the peers and the loops that a user would write, and never the library.
target_compile_options(orrery_bench PRIVATE -O3 -march=native -fno-math-errno)

add_executable(explored_server EXCLUDE_FROM_ALL ../explorer/server.c)
set_target_properties(explored_server PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(explored_server PRIVATE orrery_static m)

# An archive, so that turning the option on or off compiles only main.c again.
if(ORRERY_BUILD_CLUSTER)
  pkg_check_modules(LIBPQ REQUIRED IMPORTED_TARGET libpq)
  file(GLOB cluster_sources CONFIGURE_DEPENDS cluster/*.c)
  add_library(orrery_bench_cluster STATIC EXCLUDE_FROM_ALL ${cluster_sources})
  target_include_directories(orrery_bench_cluster PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(orrery_bench_cluster PRIVATE
    orrery_cluster_static PkgConfig::ORRERY_NEEDS PkgConfig::LIBPQ)
  target_link_libraries(orrery_bench PRIVATE orrery_bench_cluster)
  set_source_files_properties(main.c PROPERTIES COMPILE_DEFINITIONS BENCH_CLUSTER)
endif()

if(CMAKE_CXX_COMPILER_LOADED)
  target_sources(orrery_bench PRIVATE population_cpp.cpp)
  set_source_files_properties(case_entities.c PROPERTIES COMPILE_DEFINITIONS BENCH_CPP)
endif()

if(NOT ORRERY_BENCH_PEERS)
  return()
endif()

enable_language(CXX)
set_target_properties(orrery_bench PROPERTIES CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON)
target_sources(orrery_bench PRIVATE peer_vector.cpp)
target_compile_definitions(orrery_bench PRIVATE BENCH_VECTOR)
find_package(Boost CONFIG QUIET)
find_package(box2d CONFIG QUIET)
find_package(EnTT CONFIG QUIET)
find_package(nanoflann CONFIG QUIET)
# Embree's package file ends the configuration if that of TBB is missing.
find_package(TBB CONFIG QUIET)
if(TBB_FOUND)
  find_package(embree 3 CONFIG QUIET)
endif()
pkg_check_modules(BULLET QUIET IMPORTED_TARGET bullet)

function(orrery_bench_peer name library version)
  if(NOT TARGET ${library})
    message(STATUS "Benchmark peer ${name}: not found, so skipped")
    return()
  endif()
  message(STATUS "Benchmark peer ${name}: ${version}")
  string(TOLOWER ${name} lower)
  string(TOUPPER ${name} upper)
  target_sources(orrery_bench PRIVATE peer_${lower}.cpp)
  target_link_libraries(orrery_bench PRIVATE ${library})
  target_compile_definitions(orrery_bench PRIVATE BENCH_${upper}="${version}")
endfunction()

orrery_bench_peer(Boost Boost::headers "${Boost_VERSION}")
orrery_bench_peer(Box2D box2d::box2d "${box2d_VERSION}")
orrery_bench_peer(Bullet PkgConfig::BULLET "${BULLET_VERSION}")
orrery_bench_peer(Embree embree "${embree_VERSION}")
orrery_bench_peer(nanoflann nanoflann::nanoflann "${nanoflann_VERSION}")
orrery_bench_peer(EnTT EnTT::EnTT "${EnTT_VERSION}")
