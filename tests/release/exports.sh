#!/usr/bin/env bash
# exports.sh NM SHARED STATIC INCLUDE: the libraries and the headers have the names that abi.h lists,
# and no others.
set -euo pipefail
nm=$1 shared=$2 static=$3 include=$4
list="$(dirname "$0")/abi.h"

listed() {
    sed -n "s/^$1(\([A-Za-z0-9_]*\).*/\1/p" "$list" | sort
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

if "$nm" -D --undefined-only "$shared" | grep -E ' (abort|exit|__assert_fail|stdout|stderr)'; then
    echo "^ the library never aborts, prints or exits" >&2
    exit 1
fi
