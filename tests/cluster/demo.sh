#!/usr/bin/env bash
# demo.sh EXAMPLES ORRERY_CLUSTER: a short run of the demo ends well, and its census can fail.
set -euo pipefail
examples=$1 orrery_cluster=$2

# The example uses the default schema, so it gets a database of its own.
psql=("$ORRERY_POSTGRES_BIN/psql" --no-psqlrc --quiet)
"${psql[@]}" "$ORRERY_POSTGRES" --command "CREATE DATABASE demo_$$"
connection="$ORRERY_POSTGRES dbname=demo_$$"

# expect STATUS PATTERN COMMAND...
expect() {
    local status=0 output
    output=$("${@:3}" 2>&1) || status=$?
    if ((status != $1)) || ! grep -qE -- "$2" <<<"$output"; then
        printf '%s\n%s gave %s, and not %s with "%s"\n' "$output" "$3" "$status" "$1" "$2"
        exit 1
    fi
}

expect 0 '[1-9][0-9]* trades and [1-9][0-9]* crossings: 200 of 200 players, 0 twice' \
    "$(dirname "$0")/../../examples/cluster/demo.sh" "$connection" "$examples" "$orrery_cluster" 0.3
expect 1 ' [1-9][0-9]* twice' "$examples/cluster_census" "$connection" north north
