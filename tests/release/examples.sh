#!/usr/bin/env bash
# examples.sh QUICKSTART CITY SHELL: release 1.0's examples give the answers that they gave then.
set -euo pipefail
quickstart=$1 city=$2 shell=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# says LINE COMMAND...
says() {
    "${@:2}" >output
    grep -Fq "$1" output || { cat output && echo "FAILED: ${*:2} does not say: $1" && exit 1; }
}

says 'tick 3: 1 within 10 of the origin' "$quickstart"
says 'tick 6: 2 within 10 of the origin' "$quickstart"
says 'Players saw 16584 things come into view, and made 30 gifts' "$city" city --ticks 10
says '982374ad5b6c38d6' "$shell" city -c hash -c check
