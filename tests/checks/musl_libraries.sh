#!/usr/bin/env bash
# musl_libraries.sh PREFIX: builds for musl-gcc what the core library and its suites need, from the
# source packages of the system's own archive.
set -euo pipefail
prefix=$(realpath -m "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p "$prefix"/{include,lib/pkgconfig} lists/partial

# The system's own lists stay as they are.
# shellcheck disable=SC2016
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Created-By: Packages' \
    "Codename: $(. /etc/os-release && echo "$VERSION_CODENAME")" | sort -u >sources.list
apt=(apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work")
{ "${apt[@]}" update && "${apt[@]}" source lmdb sqlite3 check; } >log 2>&1 || { cat log && exit 1; }

# musl-gcc does not look in /usr/include, and these headers need no C library.
ln -sfn /usr/include/{cglm,linux,asm-generic,xxhash.h} "/usr/include/$(gcc -print-multiarch)/asm" \
    "$prefix/include"

# library MODULE NAME ARGUMENT...: the sources are of the version that the system has.
library() {
    musl-gcc -fPIC -w -c "${@:3}"
    ar rcs "$prefix/lib/lib$2.a" ./*.o
    rm ./*.o
    printf 'Name: %s\nDescription: For musl\nVersion: %s\nCflags: -I%s\nLibs: -L%s -l%s\n' "$1" \
        "$(pkg-config --modversion "$1")" "$prefix/include" "$prefix/lib" "$2" \
        >"$prefix/lib/pkgconfig/$1.pc"
}

library libxxhash xxhash -O1 -DXXH_STATIC_LINKING_ONLY -DXXH_IMPLEMENTATION -x c /usr/include/xxhash.h
library lmdb lmdb lmdb-*/libraries/liblmdb/{mdb,midl}.c
(cd sqlite3-*/ && ./configure && make sqlite3.c) >log 2>&1 || { cat log && exit 1; }
# As Debian builds it. The suites make pwrite() and fdatasync() fail.
library sqlite3 sqlite3 -DHAVE_{PREAD,PWRITE,FDATASYNC,USLEEP}=1 sqlite3-*/sqlite3.c
cp lmdb-*/libraries/liblmdb/lmdb.h sqlite3-*/sqlite3.h "$prefix/include"

{
    cmake -S check-*/ -B check -DCMAKE_C_COMPILER=musl-gcc -DBUILD_TESTING=OFF \
        -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=None &&
        cmake --build check --target install
} >log 2>&1 || { cat log && exit 1; }
# The name that Debian has put in its file for pkg-config.
ln -sf libcheck.a "$prefix/lib/libcheck_pic.a"
