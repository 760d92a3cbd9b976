option(ORRERY_BENCH_PEERS "Measure beside Boost, Box2D, Bullet and EnTT, which need C++" OFF)

file(GLOB bench_sources CONFIGURE_DEPENDS *.c)
add_executable(orrery_bench EXCLUDE_FROM_ALL ${bench_sources})
set_target_properties(orrery_bench PROPERTIES
  OUTPUT_NAME orrery-bench RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(orrery_bench PRIVATE orrery_static PkgConfig::ORRERY_NEEDS Threads::Threads m)
target_compile_definitions(orrery_bench PRIVATE BENCH_DEFAULT_FOLDER="${PROJECT_BINARY_DIR}")
# These reach the peers and the loops that a user would write, and never the library.
target_compile_options(orrery_bench PRIVATE -O3 -march=native -fno-math-errno)

if(NOT ORRERY_BENCH_PEERS)
  return()
endif()

enable_language(CXX)
set_target_properties(orrery_bench PROPERTIES CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON)
find_package(Boost CONFIG QUIET)
find_package(box2d CONFIG QUIET)
find_package(EnTT CONFIG QUIET)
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
orrery_bench_peer(EnTT EnTT::EnTT "${EnTT_VERSION}")
