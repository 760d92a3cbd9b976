#!/usr/bin/env bash
# Builds and runs examples/city outside the checkout, in each way that the library can be had.
# It follows `cpack` in build/, and installs nothing on the system.
set -euo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$source/examples" "$work"
cd "$work"
export CCACHE_BASEDIR=$work

# try NAME PROGRAM
try() {
    "$2" "$1.db" --ticks 3 >/dev/null
    echo "works: $1"
}

# with_cmake NAME FOLDER [OPTION]...
with_cmake() {
    cmake -S "$2" -B "$1" "${@:3}" >/dev/null
    cmake --build "$1" --parallel "$(nproc)" --target city >/dev/null
    try "$1" "$(find "$1" -type f -name city)"
}

dpkg-deb --extract "$source"/build/orrery_*.deb deb
with_cmake from-deb examples -DCMAKE_PREFIX_PATH="$work/deb/usr"
deb/usr/bin/orrery from-deb.db -c check
test -f deb/usr/share/man/man1/orrery.1

mkdir tarball
tar -xf "$source"/build/orrery-*.tar.gz -C tarball --strip-components=1
with_cmake from-tarball examples -DCMAKE_PREFIX_PATH="$work/tarball"

cmake --install "$source/build" --prefix "$work/installed" >/dev/null
mv installed moved
with_cmake find-package examples -DCMAKE_PREFIX_PATH="$work/moved"
cmake --build find-package --target arena >/dev/null
find-package/bin/arena --bots 3 --ticks 30 >/dev/null
cc -c moved/share/orrery/decoder/orrery_decoder.c
echo "works: the decoder, as a library and as source"
with_cmake find-package-static examples -DCMAKE_PREFIX_PATH="$work/moved" \
    -DORRERY_LIBRARY=orrery::orrery_static

PKG_CONFIG_PATH=$(dirname "$(find "$work/moved" -name orrery.pc)")
export PKG_CONFIG_PATH
# shellcheck disable=SC2046
cc examples/city/*.c $(pkg-config --cflags --libs orrery) -lm -o city \
    -Wl,-rpath,"$(pkg-config --variable=libdir orrery)"
try pkg-config ./city
echo '#include <orrery/orrery.h>
int main() { orr_options options{sizeof options}; orr_db *db;
             return orr_open(nullptr, &options, &db) || orr_close(db); }' >user.cpp
# shellcheck disable=SC2046
c++ -std=c++11 -Wall -Wpedantic -Werror user.cpp $(pkg-config --cflags --libs orrery) -o user \
    -Wl,-rpath,"$(pkg-config --variable=libdir orrery)"
./user
echo "works: C++"

# A repository of the files as they are now, so that uncommitted changes are tried too.
mkdir repository fetcher
(cd "$source" && cp -r CMakeLists.txt include base schema storage spatial txn engine net \
    "$work/repository")
git -C repository init -q -b main
git -C repository add .
git -C repository -c user.name=test -c user.email=test@localhost commit -q -m "The library alone"
cat >fetcher/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.21)
project(fetcher C)
include(FetchContent)
FetchContent_Declare(orrery GIT_REPOSITORY "file://$work/repository" GIT_TAG main)
FetchContent_MakeAvailable(orrery)
add_subdirectory("$work/examples" examples)
END
with_cmake fetch-content fetcher 2>/dev/null

# The dependencies' headers are the same on both machines, so this compiles but does not link.
cmake -S repository -B arm -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_BUILD_TYPE=None -DORRERY_WERROR=ON \
    -DPKG_CONFIG_EXECUTABLE="$(command -v pkg-config)" \
    -DCMAKE_PREFIX_PATH="$(pkg-config --variable=libdir sqlite3)" \
    -DORRERY_BUILD_SHELL=OFF -DORRERY_BUILD_EXAMPLES=OFF -DORRERY_BUILD_TESTS=OFF \
    -DORRERY_INSTALL=OFF >/dev/null
cmake --build arm --parallel "$(nproc)" --target orrery_static >/dev/null
echo "works: cross-compiling for aarch64"
