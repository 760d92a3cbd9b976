#!/usr/bin/env bash
# bounds.sh CMAKE COMPILER: the build refuses each dependency that is missing or out of its bounds, and
# says what to do. A part that is turned off needs none of its own. pkg-config sees only made-up files.
set -euo pipefail
cmake=$1 compiler=$2
source=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PKG_CONFIG_PATH CMAKE_PREFIX_PATH
export PKG_CONFIG_LIBDIR=$work

# have MODULE=VERSION...
have() {
    local each
    for each in "$@"; do
        printf 'Name: x\nDescription: x\nVersion: %s\n' "${each#*=}" >"${each%=*}.pc"
    done
}

configure() {
    "$cmake" -S "$source" -B build -DCMAKE_C_COMPILER="$compiler" \
        -DORRERY_CSV_LIBRARY="$work/libcsv.a" -DORRERY_CSV_INCLUDE_DIR="$work" "$@" >log 2>&1
}

# accepted [OPTION]...
accepted() {
    configure "$@" || { cat log && exit 1; }
}

# refused PATTERN [OPTION]...
refused() {
    # shellcheck disable=SC2053
    if configure "${@:2}" || [[ $(tr -s ' \n' ' ' <log) != *$1* ]]; then
        cat log && echo "^ this was to be refused with: $1" && exit 1
    fi
}

have lmdb=0.9.24 sqlite3=3.31.0 libxxhash=0.8.0
accepted -DORRERY_BUILD_{SHELL,EXAMPLES,TESTS,CLUSTER}=OFF -DORRERY_INSTALL=OFF
have lmdb=1.0.0
refused 'library needs LMDB from 0.9.24 to below 0.9.90, but found 1.0.0.*another file format'
have lmdb=0.9.35 libxxhash=0.7.3
refused 'needs xxHash 0.8 or later, but found 0.7.3.*libxxhash-dev'
have libxxhash=0.8.3
refused 'cluster needs libpq*does not find*-DORRERY_BUILD_CLUSTER=OFF' -DORRERY_BUILD_CLUSTER=ON
have libedit=3.1 yajl=2.1.0 libutf8proc=2.1.0
refused 'shell needs SQLite 3.38 or later, but found 3.31.0.*-DORRERY_BUILD_SHELL=OFF' \
    -DORRERY_BUILD_CLUSTER=OFF -DORRERY_BUILD_SHELL=ON
have sqlite3=3.38.0
refused 'explorer needs libmicrohttpd 0.9.74*-DORRERY_BUILD_EXPLORER=OFF'
accepted -DORRERY_BUILD_EXPLORER=OFF

printf '#include_next <lmdb.h>\n#undef MDB_VERSION_MAJOR\n#define MDB_VERSION_MAJOR 1\n' >lmdb.h
# shellcheck disable=SC2086
"$compiler" ${CFLAGS:-} -E -I. -I"$source" -I"$source/include" "$source/storage/disk/lmdb_file.c" \
    >/dev/null 2>log || true
grep -q 'needs LMDB 0.9' log
