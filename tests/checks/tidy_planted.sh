#!/usr/bin/env bash
# tidy.sh passes over a clean file in any checkout, and never over a fault that a change has planted.
set -euo pipefail
tidy=$(cd "$(dirname "$0")" && pwd)/tidy.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export XDG_CACHE_HOME=$work/cache

# checkout NAME [FLAG] makes a clean project, and enters it.
checkout() {
    mkdir "$work/$1" && cd "$work/$1"
    echo 'project(planted C)
          add_library(planted planted.c)' >CMakeLists.txt
    echo '{Checks: "-*,clang-analyzer-core.*", WarningsAsErrors: "*"}' >.clang-tidy
    printf '#ifndef PARTS\n#define PARTS 1\n#endif\n' >planted.h
    printf '#include "planted.h"\nint share(int all) { return all / PARTS + (all - all); }\n' >planted.c
    touch -d '1 minute ago' planted.[ch]
    cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_C_FLAGS="${2:-}" \
        -DCMAKE_C_COMPILER_FORCED=ON -Wno-dev >/dev/null
}

# gives STATUS WORDS
gives() {
    local status=passes
    "$tidy" build >output 2>&1 || status=fails
    if [[ $status != "$1" ]] || ! grep -q "$2" output; then
        cat output && echo "in $PWD, expected that tidy.sh $1 with '$2'" && exit 1
    fi
}

checkout first
gives passes 'analysed 1 of 1'
checkout same
gives passes 'analysed 0 of 1'
checkout source
sed -i 's|/ PARTS|/ 0|' planted.c
gives fails DivideZero
gives fails DivideZero
checkout header
sed -i 's/PARTS 1/PARTS 0/' planted.h
gives fails DivideZero
checkout flags -DPARTS=0
gives fails DivideZero
checkout checks
sed -i 's/core\.\*/&,misc-redundant-expression/' .clang-tidy
gives fails redundant
