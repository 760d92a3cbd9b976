#!/usr/bin/env bash
# finds_no_server.sh CENSUS...: each build of examples/cluster/census.c gets as far as libpq, which
# looks for a server's socket in an empty folder.
set -euo pipefail
empty=$(mktemp -d)
trap 'rm -rf "$empty"' EXIT
for census in "$@"; do
    said=$(env -u PGHOSTADDR -u PGSERVICE "$census" "host=$empty" zone 2>&1) || true
    [[ $said == *"$empty/.s.PGSQL"* ]] || { echo "$census: $said" && exit 1; }
done
