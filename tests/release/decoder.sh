#!/usr/bin/env bash
# decoder.sh NM COMPILER [FLAG]...: a client builds from a copy of the decoder's two files, with no
# warning. They have the names that decoder_abi.h lists and no others, keep no global state, and call
# only a few functions of the C library.
set -euo pipefail
nm=$1 here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$here"/../../net/decoder/orrery_decoder.[ch] "$work"
cd "$work"

compile=("${@:2}" -O1 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wcast-qual -Wcast-align
    -Wdouble-promotion -Wformat=2 -Werror -fno-stack-protector -U_FORTIFY_SOURCE)
"${compile[@]}" -c orrery_decoder.c
cat >client.c <<'END'
#include "orrery_decoder.h"
int main(void)
{
    orr_decoder *decoder;
    return orr_decoder_create("S\2", 2, NULL, &decoder, NULL) != ORR_DECODER_NEWER_FORMAT;
}
END
"${compile[@]}" -c client.c
"$2" client.o orrery_decoder.o -o client
./client

listed() {
    sed -n "s/^$1(\([A-Za-z0-9_]*\).*/\1/p" "$here/decoder_abi.h" | sort
}

diff <(listed FUNCTION) <("$nm" --defined-only --extern-only orrery_decoder.o | awk '{ print $3 }' | sort)
diff <(listed "[A-Z]*_STRUCT") <(sed -n 's/^typedef struct \(.*\) {$/\1/p' orrery_decoder.h | sort)
diff <(listed CONSTANT) <(grep -oE 'ORR_[A-Z0-9_]+ (= )?[0-9]+' orrery_decoder.h |
    cut -d ' ' -f 1 | sort)

if "$nm" orrery_decoder.o | grep -E ' [BbCDd] '; then
    echo "^ the decoder keeps no global state" >&2
    exit 1
fi
if "$nm" --undefined-only orrery_decoder.o |
    grep -vE ' (malloc|free|mem(cpy|set|cmp)|bcmp|strcmp|bsearch|snprintf|_GLOBAL_OFFSET_TABLE_)$'; then
    echo "^ the decoder may not need these" >&2
    exit 1
fi
