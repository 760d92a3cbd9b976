#!/usr/bin/env bash
# rings.sh OBJECT...: fails if some of the object files use each other's symbols in a ring.
set -euo pipefail
(($# > 1)) || { echo "rings.sh needs object files" >&2 && exit 2; }

# Each line is "USER DEFINER SYMBOL".
uses=$(nm --extern-only --portability --print-file-name "$@" | awk '
    { sub(/:$/, "", $1) }
    $3 == "U" { user[++count] = $1; symbol[count] = $2; next }
    { definer[$2] = $1 }
    END { for (at = 1; at <= count; at++)
              if (symbol[at] in definer) print user[at], definer[symbol[at]], symbol[at] }')

if ! ring=$(cut -d ' ' -f 1,2 <<<"$uses" | tsort 2>&1 >/dev/null); then
    echo "these files use each other in a ring; move what they share into a file below them:" >&2
    awk 'NR == FNR { in_ring[$2]; next } $1 in in_ring && $2 in in_ring { print $1 " uses " $3 }' \
        <(echo "$ring") <(echo "$uses") >&2
    exit 1
fi
