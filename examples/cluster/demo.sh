#!/usr/bin/env bash
# demo.sh CONNECTION EXAMPLES ORRERY_CLUSTER [SECONDS]: runs two zones and a standby, kills a writer,
# and takes a census. CONNECTION is to a database with no zones, and EXAMPLES is the folder with the
# built examples. The game plays for SECONDS before the kill, and again after it.
set -euo pipefail
if (($# < 3 || $# > 4)) || [[ ! ${4:-3} =~ ^[0-9]+(\.[0-9]+)?$ ]]; then
    echo "usage: demo.sh CONNECTION EXAMPLES ORRERY_CLUSTER [SECONDS]" >&2
    exit 2
fi
connection=$1 examples=$2 orrery_cluster=$3 seconds=${4:-3}
folder=$(mktemp -d)
declare -A servers

clean_up() {
    if ((${#servers[@]} > 0)); then
        kill -KILL "${servers[@]}" 2>/dev/null || true
        wait "${servers[@]}" 2>/dev/null || true
    fi
    rm -rf "$folder"
}
trap clean_up EXIT

say() {
    printf '\n== %s\n' "$*"
}

# start PROCESS ZONE NEXT_ZONE
start() {
    "$examples/cluster_server" "$connection" "$2" "$3" "$folder/$1" &
    servers[$1]=$!
}

# await TABLE PATTERN: until a row of that table of the status matches.
await() {
    local until=$((SECONDS + 30)) rows
    while rows=$("$orrery_cluster" status "$1" --format csv --connection "$connection" 2>&1) || true
        ! grep -q "^$2" <<<"$rows"; do
        if ((SECONDS > until)) || ! kill -0 "${servers[@]}" 2>/dev/null; then
            printf 'demo: gave up waiting for %s in:\n%s\n' "$2" "$rows" >&2
            exit 1
        fi
        sleep 0.1
    done
}

# It exits with 3 while a zone has no writer.
show_status() {
    printf '\n$ orrery-cluster status\n'
    "$orrery_cluster" status --connection "$connection" || (($? == 3))
}

say "Two zones, and a standby for one, each in a process of its own"
start north-a north south
start south-a south north
await zones '"north",true,"north-a"'
await zones '"south",true,"south-a"'
start north-b north south
await standbys '"north","north-b"'
sleep "$seconds"
show_status

say "Killing north's writer and deleting its folder, while players trade and cross"
kill -KILL "${servers[north-a]}"
wait "${servers[north-a]}" 2>/dev/null || true
unset 'servers[north-a]'
rm -rf "$folder/north-a"
sleep 0.5
echo "Those who leave south wait in PostgreSQL until the lease ends:"
show_status
echo
await zones '"north",true,"north-b"'
sleep "$seconds"
show_status

say "Closing the borders, and counting what PostgreSQL has"
kill -USR1 "${servers[@]}"
"$examples/cluster_census" "$connection" north south

kill -TERM "${servers[@]}"
for process in "${!servers[@]}"; do
    wait "${servers[$process]}"
    unset "servers[$process]"
done
say "Every player and all the gold are still there"
