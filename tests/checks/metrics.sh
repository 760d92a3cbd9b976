#!/usr/bin/env bash
# metrics.sh PROMTOOL SHELL CITY: has Prometheus's own checker read the figures of the demo city, in a
# folder whose name needs escaping.
set -euo pipefail
promtool=$1 shell=$2 city=$3
work=$(mktemp -d)
folder=$work/$'a "city"\\\n\xff}'
"$city" "$folder" --live >/dev/null &
server=$!
trap 'kill "$server" 2>/dev/null; wait; rm -rf "$work"' EXIT
until "$shell" "$folder" --prometheus 2>/dev/null >"$work/live" &&
    grep -q '^orrery_pass_last_seconds' "$work/live"; do
    kill -0 "$server"
    sleep 0.2
done
grep -q '^orrery_system_runs_total' "$work/live"
"$promtool" check metrics <"$work/live"
if sed 's/\\"/"/' "$work/live" | "$promtool" check metrics 2>/dev/null; then
    echo "promtool accepted a label that was not escaped" >&2
    exit 1
fi
echo "promtool accepts all $(grep -vc '^#' "$work/live") figures"
