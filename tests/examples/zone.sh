#!/usr/bin/env bash
# zone.sh OLD_ZONE ZONE ZONE_NEXT SHELL: a world that release 1.0's zone example stored migrates into
# today's, which uses its inventories, prefab, logouts and guilds, crashes, and migrates again.
set -euo pipefail
old_zone=$1 zone=$2 zone_next=$3 shell=$4
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() { cat output && echo "FAILED: $1" && exit 1; }
says() { grep -Eq "$1" output || fail "no line matches: $1"; }
ask() { "$shell" --format csv world -c "$1" | tail -n +2 | tr -d '\r'; }

"$old_zone" world receipts --stop-at 10 >output || fail "the old example does not run"
"$zone" world receipts --stop-at 70 >output || fail "the new example does not run"
some='[1-9][0-9]*'
says '^migrating Player.* in 64 entities'
says '^64 logins, 0 of them new'
says "^$some logouts, $some returns, $some chests looted, $some guilds joined, $some disbanded"
says "^census: 64 players, $some of $some away"

status=0
"$zone" world receipts --crash-at 85 >output || status=$?
((status == 137)) || fail "the new example does not crash when told to"
[[ -z $(comm -23 <(sort receipts) <(ask 'SELECT entity FROM Trade' | sort)) ]] ||
    fail "a confirmed trade is missing"

# Those who were away are found by name after a restart.
"$zone" world receipts --stop-at 0 >output || fail "the new example does not start again"
says '^64 logins, 0 of them new'
says '^recovered from a crash at tick 8[456],'
says ' 0 lost; 64000 of 64000 gold'
"$shell" world -c check >output 2>&1 || fail "the database is damaged"
if "$old_zone" world receipts --stop-at 0 >output 2>&1; then
    fail "the old example undoes the migration"
fi
says ORR_SCHEMA

"$zone_next" world receipts --stop-at 100 >output || fail "the next revision does not run"
says '^migrating Account.gold: .*i64, in 64 entities'
[[ $(ask 'SELECT sum(gold) FROM Account WHERE _disabled IN (0, 1)') == 64000 ]] ||
    fail "gold is not conserved"

# The census can fail: by this count, the items of many chests are lost.
depot=$(ask 'SELECT entity FROM Depot')
"$shell" --write world -c "set $depot Depot.dropped=1000" >output
! "$zone_next" world receipts --stop-at 0 >output || fail "the census misses lost items"
says '^census: '
