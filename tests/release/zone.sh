#!/usr/bin/env bash
# zone.sh ZONE ZONE_NEXT SHELL: takes examples/zone through a run, a crash and a migration, and
# checks what it reports against what the shell finds in its database.
set -euo pipefail
zone=$1 zone_next=$2 shell=$3
work=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill -9 "$server"; rm -rf "$work"' EXIT
cd "$work"

fail() { cat output errors && echo "FAILED: $1" && exit 1; }
says() { grep -Eq "$1" output || fail "no line matches: $1"; }
ask() { "$shell" --format csv world -c "$1" | tail -n +2 | tr -d '\r'; }
answers() { [[ $(ask "$1") == "$2" ]] || fail "$1 gives $(ask "$1"), not $2"; }
quiet() { [[ ! -s errors ]] || fail "it wrote to standard error"; }
tick() { "$shell" --format json world -c info | sed -E 's/.*"tick": ?([0-9]+).*/\1/'; }

# run STATUS PROGRAM ARGUMENT...
run() {
    local status=0
    { "$2" world receipts "${@:3}" >output 2>errors || status=$?; } 2>/dev/null
    ((status == $1)) || fail "${*:2} exits with $status, not $1"
}

# Every receipt has its line in the ledger, and the ledger explains every balance.
books_agree() {
    sort receipts >confirmed
    ask 'SELECT entity FROM Trade' | sort >stored
    [[ -s confirmed && -z $(comm -23 confirmed stored) ]] || fail "a confirmed trade is missing"
    answers 'SELECT count(*) FROM (SELECT sum(gold) AS start FROM (SELECT entity, gold FROM Account
        UNION ALL SELECT payer, gold FROM Trade UNION ALL SELECT payee, -gold FROM Trade)
        GROUP BY entity) WHERE start = 1000' 64
}

"$zone" world receipts >output 2>errors &
server=$!
until [[ -s receipts ]] && (($(tick) >= 24 && $(ask 'count Parent') > 0)); do
    kill -0 "$server" && ((SECONDS < 60)) || fail "the server does not get going"
    sleep 0.1
done
books_agree
answers 'SELECT count(*) - count(DISTINCT Parent_entity) FROM Parent' 0
kill -TERM "$server"
wait "$server" || { server= && fail "the server does not stop cleanly"; }
server=
quiet
some='[1-9][0-9]*'
says '^64 logins, 64 of them new'
says "$some trades, $some mounts, $some dismounts, $some hits, $some in view"
answers 'SELECT sum(wounds) FROM Fighter' "$(sed -En 's/.* ([0-9]+) hits.*/\1/p' output)"

crash=$(($(tick) + 15))
run 137 "$zone" --crash-at $crash
says "^crashing in tick $crash\$"
quiet
books_agree

# The last fence may not have reached the disk, and a commit of the broken tick may have.
confirmed=$(wc -l <receipts)
run 0 "$zone" --stop-at $((crash + 5))
says "^recovered from a crash at tick ($((crash - 1))|$crash|$((crash + 1))), [0-9]+ commits replayed"
says '^64 logins, 0 of them new'
says "^audit: $confirmed confirmed trades, 0 lost; 64000 of 64000 gold"
quiet

run 0 "$zone_next" --stop-at $(($(tick) + 5))
says '^migrating Account.gold: .*i64, in 64 entities'
quiet
books_agree
answers 'SELECT sum(founder), (SELECT count(*) FROM Vehicle) FROM Account' 64,16
"$shell" world -c check >output 2>errors || fail "the database is damaged"

run 1 "$zone" --stop-at 0
grep -q ORR_SCHEMA errors || fail "the older build does not name its cause"

# The audit can fail: this receipt is for a trade that was never made.
echo 999999999 >>receipts
run 1 "$zone_next" --stop-at 0
says ' 1 lost'
echo "$confirmed confirmed trades outlived a crash and a migration"
