#!/usr/bin/env bash
# aarch64.sh NATIVE_BUILD [CTEST OPTION]...: builds for aarch64 in build/aarch64, runs the suites under
# qemu, and moves a database between the two kinds of CPU. It installs nothing for aarch64, and needs
# no binfmt_misc, so it works in a container too.
set -euo pipefail
native=$(realpath "${1:?name the build folder for this machine}")
cd "$(dirname "$0")/../.."
folder=$PWD/build/aarch64
root=$folder/root
# These try the compiler or count the library's steps, which no CPU changes.
not_emulated='work\.|checks\.|headers\.|release\.(samples|decoder|exports)'

# Debian's arm64 packages, fetched with a package database of their own and only unpacked.
unpack_libraries() {
    local state=$folder/apt package
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=1 -o Dir::Cache="$state"
        -o Dir::State::Lists="$state/lists" -o Dir::State::Status=/dev/null)
    mkdir -p "$state"/{lists,archives}/partial "$root.new"
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends liblmdb-dev libsqlite3-dev \
        libxxhash-dev libcglm-dev libedit-dev libyajl-dev libutf8proc-dev libcsv-dev \
        libmicrohttpd-dev check
    # The cross compiler has its own.
    rm "$state"/archives/{libc6-dev,linux-libc-dev}_*
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$root.new"
    done
    find "$root.new" -lname '/*' -printf "$root%l\0%p\0" | xargs -0 -n 2 ln -sfn
    rm -r "$state"
    mv "$root.new" "$root"
}

# The suites start the shell and each other, so each program gives its place to a script.
wrap_programs() {
    local program
    while read -r program; do
        [[ $(head -c 4 "$program") == $'\x7fELF' ]] || continue
        mv "$program" "$program.elf"
        printf '#!/bin/sh\nexec %q -0 "$0" -L %q %q "$@"\n' "$(command -v qemu-aarch64)" "$root" \
            "$program.elf" >"$program"
        chmod +x "$program"
    done < <(find "$folder/tree" -name CMakeFiles -prune -o -type f -executable ! -name '*.*' -print)
}

[[ -d $root ]] || unpack_libraries
PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig:$root/usr/share/pkgconfig \
    cmake -S . -B "$folder/tree" -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_SYSROOT="$root" -DCMAKE_BUILD_TYPE=Release \
    -DORRERY_ASSERTIONS=ON -DORRERY_WERROR="${ORRERY_WERROR:-OFF}" -DORRERY_INSTALL=OFF \
    -DORRERY_BUILD_CXX=OFF >/dev/null
cmake --build "$folder/tree" --parallel "$(nproc)" | sed '/^\[[0-9]*\/[0-9]*\] /d'
wrap_programs

export CK_TIMEOUT_MULTIPLIER=10
ctest --test-dir "$folder/tree" --parallel "$(nproc)" --output-on-failure --no-tests=error \
    --exclude-regex "^($not_emulated)" "${@:2}"

# The suite above has read what x86-64 stored. This is the way back.
moved=$(mktemp -d)
trap 'rm -rf "$moved"' EXIT
ORRERY_REALM_TO=$moved/realm "$folder/tree/tests/test_release_format_2"
ORRERY_REALM_FROM=$moved/realm "$native/tests/test_release_format_2"
echo "aarch64.sh: this machine reads what aarch64 stored"
