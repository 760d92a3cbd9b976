#!/usr/bin/env bash
# arena.sh ARENA: short runs converge, rewinding helps, and a run that cannot converge says so. The
# arena goes by the game's clock, so the machine's load decides nothing.
set -euo pipefail
arena=$1

# run STATUS PATTERN OPTION...
run() {
    local status=0
    output=$("$arena" "${@:3}" 2>&1) || status=$?
    if ((status != $1)) || ! grep -qE -- "$2" <<<"$output"; then
        printf '%s\narena %s gave %s, and not %s with "%s"\n' "$output" "${*:3}" "$status" "$1" "$2"
        exit 1
    fi
}

# converges BOTS OPTION...
converges() {
    run 0 "^$1 of $1 copies converged" --bots "$@"
    if grep '^arena: ' <<<"$output"; then
        echo "^ one end refused what the other sent, with --bots $*"
        exit 1
    fi
}

converges 40 --ticks 240
[[ $output =~ Hits:\ ([0-9]+)%\ with\ rewind,\ and\ ([0-9]+)% ]]
((BASH_REMATCH[1] >= 90 && BASH_REMATCH[2] <= 70)) || { echo "$output" && exit 1; }
converges 20 --ticks 90 --loss 50 --jitter 200 --budget 64
[[ $output =~ \ [1-9][0-9]*\ overtaken ]] || { echo "$output" && exit 1; }
converges 1 --ticks 1 --loss 0 --delay 0 --jitter 0
run 0 '^Shots: 0 judged, and [1-9]' --bots 5 --ticks 120 --delay 600

run 1 'out of place' --bots 10 --ticks 30 --wait 0
run 1 'never joined' --bots 2 --ticks 5 --loss 100 --wait 5

run 0 '^usage' --help
run 2 'no option --robots' --robots 3
for bad in '' 101 -1 5% 0.5 99999999999999999999; do
    run 2 '--loss needs a whole number from 0 to 100' --loss "$bad"
done
run 2 '--bots needs' --bots
