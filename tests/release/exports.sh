#!/usr/bin/env bash
# exports.sh NM SHARED STATIC INCLUDE LIST: the libraries and the headers have the names in LIST, such
# as abi.h, and no others.
set -euo pipefail
nm=$1 shared=$2 static=$3 include=$4 list=$5

listed() {
    sed -n "s/^$1(\([A-Za-z0-9_]*\).*/\1/p" "${2:-$list}" | sort
}

diff <(listed FUNCTION) <("$nm" -D --defined-only "$shared" |
    awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort)

diff <(listed "[A-Z]*_STRUCT" | wc -l) <(cat "$include"/orrery/*.h |
    grep -c '^typedef struct orr_[a-z_]* {')

diff <(listed CONSTANT) <(cat "$include"/orrery/*.h |
    grep -oE '\bORR_[A-Z0-9_]+ = |^#define ORR_[A-Z0-9_]+ ' | grep -oE 'ORR_[A-Z0-9_]+' |
    grep -vE '^ORR_(API|VERSION_.*)$' | sort)

if "$nm" --defined-only --extern-only "$static" | awk 'NF == 3 { print $3 }' | grep -v '^orr_'; then
    echo "^ the static library shows these names, which lack the prefix" >&2
    exit 1
fi

imports=$("$nm" -D --undefined-only "$shared" | awk '{ sub(/@.*/, "", $2); print $2 }')
if grep '^orr_' <<<"$imports" | grep -vxFf <(listed FUNCTION "$(dirname "$0")/abi.h"); then
    echo "^ a library on top of liborrery may call only its public functions" >&2
    exit 1
fi

if grep -xE 'abort|_?exit|__assert_fail|stdout|stderr|(__)?printf(_chk)?|puts|perror' <<<"$imports"; then
    echo "^ the library never aborts, prints or exits" >&2
    exit 1
fi
