#!/usr/bin/env bash
# Builds and runs the examples outside the checkout, in each way that the libraries can be had.
# It follows `cpack` in a build/ that has the cluster library, and installs nothing on the system.
set -euo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)
checks=$source/tests/checks
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$source/examples" "$work"
cd "$work"
export CCACHE_BASEDIR=$work

# with_cmake NAME FOLDER [OPTION]...: examples of the core, the decoder and the cluster library.
with_cmake() {
    cmake -S "$2" -B "$1" -DORRERY_BUILD_CXX=OFF "${@:3}" >/dev/null
    cmake --build "$1" --parallel "$(nproc)" --target city arena cluster_census >/dev/null
    local programs
    programs=$(dirname "$(find "$1" -type f -name city)")
    "$programs/city" "$1.db" --ticks 3 >/dev/null
    "$programs/arena" --bots 3 --ticks 30 >/dev/null
    "$checks/finds_no_server.sh" "$programs/cluster_census"
    echo "works: $1"
}

# project FOLDER LANGUAGE: with the rest of its CMakeLists.txt on standard input.
project() {
    mkdir "$1"
    { echo "cmake_minimum_required(VERSION 3.21)" && echo "project(user $2)" && cat; } \
        >"$1/CMakeLists.txt"
}

core=$(echo "$source"/build/orrery_*.deb) cluster=$(echo "$source"/build/orrery-cluster_*.deb)
[[ $(dpkg-deb --field "$core" Depends) == *liblmdb* && $(dpkg-deb --field "$core" Depends) != *libpq* ]]
[[ $(dpkg-deb --field "$cluster" Depends) == *libpq* ]]
[[ $(dpkg-deb --field "$cluster" Depends) == *"orrery (= $(dpkg-deb --field "$core" Version))"* ]]
dpkg-deb --extract "$core" deb
project asker C <<<'find_package(orrery 1.0 REQUIRED COMPONENTS ${PARTS})'
cmake -S asker -B asker -DCMAKE_PREFIX_PATH="$work/deb/usr" -DPARTS=decoder >/dev/null
if cmake asker -DPARTS=cluster >/dev/null 2>refusal || ! grep -q orrery-cluster refusal; then
    echo "find_package() did not say that the cluster library is missing" && exit 1
fi
dpkg-deb --extract "$cluster" deb
cmake asker >/dev/null
with_cmake from-deb examples -DCMAKE_PREFIX_PATH="$work/deb/usr"
deb/usr/bin/orrery from-deb.db -c check
deb/usr/bin/orrery-cluster --help >/dev/null
[[ $(readelf -d deb/usr/bin/orrery) != *libmicrohttpd* || $(dpkg-deb --field "$core" Depends) == *libmicrohttpd* ]]
test -f deb/usr/share/man/man1/orrery.1 -a -f deb/usr/share/man/man1/orrery-cluster.1

mkdir tarball
tar -xf "$source"/build/orrery-*.tar.gz -C tarball --strip-components=1
with_cmake from-tarball-static examples -DCMAKE_PREFIX_PATH="$work/tarball" \
    -DORRERY_LIBRARY=orrery::orrery_static

cmake --install "$source/build" --prefix "$work/installed" >/dev/null
mv installed moved
with_cmake find-package examples -DCMAKE_PREFIX_PATH="$work/moved"
cc -c moved/share/orrery/decoder/orrery_decoder.c
echo "works: the decoder as source"

PKG_CONFIG_PATH=$(dirname "$(find "$work/moved" -name orrery.pc)")
export PKG_CONFIG_PATH
"$checks/linking.sh"

# A repository of the files as they are now, so that uncommitted changes are tried too.
mkdir repository
(cd "$source" && cp -r CMakeLists.txt include base schema storage spatial txn engine net \
    "$work/repository")
git -C repository init -q -b main
git -C repository add .
git -C repository -c user.name=test -c user.email=test@localhost commit -q -m "The library alone"
project fetcher C <<END
include(FetchContent)
set(ORRERY_BUILD_CLUSTER ON)
set(ORRERY_DYNAMIC_TLS ON)
FetchContent_Declare(orrery GIT_REPOSITORY "file://$work/repository" GIT_TAG main)
FetchContent_MakeAvailable(orrery)
add_subdirectory("$work/examples" examples)
END
with_cmake fetch-content fetcher
cmake --build fetch-content --target orrery_static >/dev/null
"$checks/linking.sh" "$work/fetch-content/_deps/orrery-build/liborrery.a"

project client CXX <<END
include(FetchContent)
FetchContent_Declare(orrery GIT_REPOSITORY "file://$work/repository" GIT_TAG main
  SOURCE_SUBDIR net/decoder)
FetchContent_MakeAvailable(orrery)
add_executable(client client.cpp)
target_link_libraries(client PRIVATE orrery::decoder)
END
echo '#include <orrery_decoder.h>
int main() { orr_decoder_destroy(nullptr); }' >client/client.cpp
PKG_CONFIG_LIBDIR=$work/client cmake -S client -B client/build >/dev/null
cmake --build client/build >/dev/null
client/build/client
echo "works: the decoder alone, fetched by a client that has no LMDB"

# The dependencies' headers are the same on both machines, so this compiles but does not link.
cmake -S repository -B arm -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_BUILD_TYPE=None -DORRERY_WERROR=ON \
    -DPKG_CONFIG_EXECUTABLE="$(command -v pkg-config)" \
    -DCMAKE_PREFIX_PATH="$(pkg-config --variable=libdir sqlite3)" \
    -DORRERY_BUILD_SHELL=OFF -DORRERY_BUILD_EXAMPLES=OFF -DORRERY_BUILD_TESTS=OFF \
    -DORRERY_INSTALL=OFF >/dev/null
cmake --build arm --parallel "$(nproc)" --target orrery_static >/dev/null
echo "works: cross-compiling for aarch64"
