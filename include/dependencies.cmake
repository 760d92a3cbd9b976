# What the build needs of the machine and of other libraries. docs/install.md has the same bounds.

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8
    OR CMAKE_C_BYTE_ORDER STREQUAL BIG_ENDIAN)
  message(FATAL_ERROR "Orrery needs Linux, on a 64-bit little-endian CPU. A client needs only the "
    "decoder, which builds anywhere: add the folder net/decoder by itself.")
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

# For each pkg-config module: its name, its Debian package, the oldest version that will do, and if
# there is one the first that will not, with the reason.
set(orrery_bounds_lmdb LMDB liblmdb-dev 0.9.24 0.9.90
  "LMDB 1.0, whose previews are numbered 0.9.90, has another file format")
set(orrery_bounds_sqlite3 SQLite libsqlite3-dev 3.31) # For SQLITE_DBCONFIG_TRUSTED_SCHEMA.
set(orrery_bounds_libxxhash xxHash libxxhash-dev 0.8) # XXH3 had other values before.
set(orrery_bounds_libpq libpq libpq-dev 10) # For target_session_attrs.
set(orrery_bounds_libzstd zstd libzstd-dev 1.3)
set(orrery_bounds_libedit libedit libedit-dev 3.1)
set(orrery_bounds_yajl yajl libyajl-dev 2.1)
set(orrery_bounds_libutf8proc utf8proc libutf8proc-dev 2.1)
set(orrery_bounds_libmicrohttpd libmicrohttpd libmicrohttpd-dev 0.9.74)
set(orrery_bounds_check Check check 0.13) # For TTest.

# Ends the configuration. `part` is as in ORRERY_BUILD_<part>, or LIBRARY.
function(orrery_refuse part need package found)
  string(TOLOWER ${part} name)
  string(REPLACE tests "test suite" name ${name})
  set(remedy "On Debian or Ubuntu it is in the package ${package}.")
  if(NOT part STREQUAL LIBRARY)
    string(APPEND remedy " To do without it, configure with -DORRERY_BUILD_${part}=OFF.")
  endif()
  message(FATAL_ERROR "Orrery's ${name} needs ${need}, but ${found}. ${remedy}")
endfunction()

# orrery_need(PREFIX PART MODULE[>=VERSION]...) makes the target PkgConfig::PREFIX. A version is for
# a part that needs a later one than the table's.
function(orrery_need prefix part)
  set(modules)
  foreach(wanted ${ARGN})
    string(REGEX REPLACE ">=.*" "" module ${wanted})
    set(bounds ${orrery_bounds_${module}})
    list(POP_FRONT bounds name package oldest too_new reason)
    if(wanted MATCHES ">=(.*)")
      set(oldest ${CMAKE_MATCH_1})
    endif()
    # What pkg_check_modules() has found it keeps, so it would miss an upgrade.
    unset(orrery_found_FOUND CACHE)
    pkg_check_modules(orrery_found QUIET ${module})
    set(version ${orrery_found_VERSION})
    if(NOT orrery_found_FOUND)
      orrery_refuse(${part} "${name} ${oldest} or later" ${package}
        "pkg-config does not find ${module}")
    elseif(version VERSION_LESS oldest)
      orrery_refuse(${part} "${name} ${oldest} or later" ${package} "found ${version}")
    elseif(too_new AND NOT version VERSION_LESS too_new)
      orrery_refuse(${part} "${name} from ${oldest} to below ${too_new}" ${package}
        "found ${version}. ${reason}")
    endif()
    list(APPEND modules ${module})
  endforeach()
  pkg_check_modules(${prefix} REQUIRED IMPORTED_TARGET ${modules})
endfunction()

orrery_need(ORRERY_NEEDS LIBRARY lmdb sqlite3 libxxhash)
find_path(ORRERY_CGLM_INCLUDE_DIR cglm/cglm.h)
if(NOT ORRERY_CGLM_INCLUDE_DIR)
  orrery_refuse(LIBRARY "cglm's headers" libcglm-dev "cglm/cglm.h is not found")
endif()
