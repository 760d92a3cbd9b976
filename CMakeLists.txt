cmake_minimum_required(VERSION 3.21)
project(orrery VERSION 2.0.0 LANGUAGES C
  DESCRIPTION "An in-process entity database for simulation and game servers")

# No release breaks a program, so the soname never changes.
set(ORRERY_SO_VERSIONS SOVERSION 1 VERSION 1.${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

option(ORRERY_BUILD_SHELL "Build the orrery shell" ${PROJECT_IS_TOP_LEVEL})
option(ORRERY_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(ORRERY_BUILD_TESTS "Build the test suites" ${PROJECT_IS_TOP_LEVEL})
option(ORRERY_BUILD_CXX "Build the example and the suites that are in C++" ${PROJECT_IS_TOP_LEVEL})
option(ORRERY_BUILD_CLUSTER "Build the cluster library, which needs libpq and zstd" OFF)
option(ORRERY_INSTALL "Add the install rules and packages" ${PROJECT_IS_TOP_LEVEL})
option(ORRERY_WERROR "Treat warnings as errors" OFF)
option(ORRERY_ASSERTIONS "Compile assertions, which abort, into the libraries" OFF)
set(ORRERY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)

# Only an example and the suites of orrery.hpp are C++, so they are left out if nothing compiles it.
# It comes from the maker of the C compiler, since each has sanitizers of its own.
if(ORRERY_BUILD_CXX AND (ORRERY_BUILD_EXAMPLES OR ORRERY_BUILD_TESTS))
  if(CMAKE_C_COMPILER_ID STREQUAL Clang)
    find_program(ORRERY_CXX NAMES clang++ c++)
  else()
    find_program(ORRERY_CXX NAMES g++ c++)
  endif()
  if(ORRERY_CXX AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX} AND NOT CMAKE_CROSSCOMPILING)
    set(CMAKE_CXX_COMPILER ${ORRERY_CXX} CACHE FILEPATH "The C++ compiler" FORCE)
  endif()
  if(CMAKE_CXX_COMPILER OR DEFINED ENV{CXX})
    enable_language(CXX)
    set(CMAKE_CXX_STANDARD 17)
    set(CMAKE_CXX_EXTENSIONS OFF)
    set(orrery_cxx_warnings -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2)
  else()
    message(STATUS "There is no C++ compiler, so what is in C++ is left out")
  endif()
endif()

# No contraction into fused multiply-adds: one binary gives the same bits on every CPU.
add_compile_options(-ffp-contract=off
  "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic;-Wconversion;-Wshadow;-Wvla;-Wformat=2>"
  "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
  $<$<BOOL:${ORRERY_WERROR}>:-Werror>)
# In C an enumerator is an int, and most here are plain numbers.
add_compile_options(
  "$<$<COMPILE_LANG_AND_ID:C,Clang>:-Wno-enum-float-conversion;-Wno-enum-enum-conversion>")
add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
if(ORRERY_SANITIZE)
  add_compile_options(-fsanitize=${ORRERY_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ORRERY_SANITIZE})
  add_compile_definitions(ORR_SANITIZED)
endif()
if(ORRERY_SANITIZE OR ORRERY_ASSERTIONS)
  add_compile_definitions(ORR_CHECKED)
endif()

include(include/dependencies.cmake)

include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ limits.h orrery_has_glibc)
string(COMPARE EQUAL "${orrery_has_glibc}" "" lacks_glibc)
option(ORRERY_DYNAMIC_TLS "Let dlopen() load any number of copies, at some cost in speed"
  ${lacks_glibc})
if(ORRERY_DYNAMIC_TLS)
  add_compile_definitions(ORR_DYNAMIC_TLS)
endif()

# Each folder adds its sources to these objects, from which both libraries are made.
add_library(orrery_objects OBJECT)
set_target_properties(orrery_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_compile_options(orrery_objects PRIVATE -fno-math-errno -fno-semantic-interposition)
target_include_directories(orrery_objects PRIVATE ${PROJECT_SOURCE_DIR} include)
target_include_directories(orrery_objects SYSTEM PRIVATE ${ORRERY_CGLM_INCLUDE_DIR})
target_link_libraries(orrery_objects PRIVATE PkgConfig::ORRERY_NEEDS Threads::Threads)
foreach(folder base schema storage spatial txn engine net)
  add_subdirectory(${folder})
endforeach()

add_library(orrery SHARED $<TARGET_OBJECTS:orrery_objects>)
add_library(orrery_static STATIC $<TARGET_OBJECTS:orrery_objects>)
foreach(library orrery orrery_static)
  add_library(orrery::${library} ALIAS ${library})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME orrery)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE
    $<BUILD_INTERFACE:PkgConfig::ORRERY_NEEDS> "$<INSTALL_INTERFACE:lmdb;sqlite3;xxhash>"
    Threads::Threads m)
endforeach()
set(version_script ${PROJECT_SOURCE_DIR}/include/orrery.map)
set_target_properties(orrery PROPERTIES
  ${ORRERY_SO_VERSIONS} LINK_DEPENDS ${version_script})
target_link_options(orrery PRIVATE "LINKER:--version-script=${version_script}")

# The suites link the library with its assertions. If the libraries above have none, it is compiled
# again, but for the vector kernels, which take long and assert nothing.
if(ORRERY_SANITIZE OR ORRERY_ASSERTIONS)
  add_library(orrery_checked ALIAS orrery_static)
elseif(ORRERY_BUILD_TESTS)
  get_target_property(checked_sources orrery_objects SOURCES)
  list(FILTER checked_sources EXCLUDE REGEX /kernels/)
  add_library(orrery_checked STATIC ${checked_sources}
    $<FILTER:$<TARGET_OBJECTS:orrery_objects>,INCLUDE,/kernels/>)
  set_target_properties(orrery_checked PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(orrery_checked PRIVATE $<TARGET_PROPERTY:orrery_objects,COMPILE_OPTIONS>)
  target_compile_definitions(orrery_checked
    PUBLIC ORR_CHECKED PRIVATE $<TARGET_PROPERTY:orrery_objects,COMPILE_DEFINITIONS>)
  target_include_directories(orrery_checked PUBLIC ${PROJECT_SOURCE_DIR} include)
  target_include_directories(orrery_checked SYSTEM PRIVATE ${ORRERY_CGLM_INCLUDE_DIR})
  target_link_libraries(orrery_checked PRIVATE PkgConfig::ORRERY_NEEDS Threads::Threads m)
endif()

add_subdirectory(net/decoder)
if(ORRERY_BUILD_CLUSTER)
  add_subdirectory(net/cluster)
endif()
if(ORRERY_BUILD_SHELL)
  add_subdirectory(cli)
endif()
if(ORRERY_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(ORRERY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(ORRERY_INSTALL)
  include(include/install.cmake)
endif()
