#!/usr/bin/env bash
# operations.sh SHELL PAGE: runs the ```sh blocks of the operator's page in order, and checks that
# they do what it says.
#
# A shell that holds the writer's lock stands for the server. A line `<!-- server: STATE -->` of the
# page stops it, starts it, or has it commit an exploit.
set -euo pipefail
shell=$1 page=$2
work=$(mktemp -d)
server=""
trap '[[ -z $server ]] || kill "$server"; rm -rf "$work"' EXIT
cd "$work"

orrery() {
    if [[ $* == *watch* ]]; then
        # It goes on until its reader leaves.
        ("$shell" "$@" || true) | head -n 1
    else
        "$shell" "$@"
    fi
}

tell_server() {
    local command answer
    for command in "$@"; do
        echo "$command" >&3
        read -r answer <&4
    done
}

server_running() {
    mkfifo commands answers
    "$shell" --write --format json world <commands >answers &
    server=$!
    exec 3>commands 4<answers
    rm commands answers
    tell_server fence
    until "$shell" world --prometheus 2>/dev/null | grep '^orrery_up.* 1$' >/dev/null; do
        kill -0 "$server"
        sleep 0.1
    done
}

server_exploited() {
    tell_server 'set 1 Wallet.gold=15' 'begin --note "trade 77"' 'set 2 Wallet.gold=999999' commit
}

server_stopped() {
    [[ -n $server ]] || return 0
    exec 3>&- 4<&-
    wait "$server"
    server=""
}

schema() {
    echo '{"components": [
        {"name": "Label", "fields": [{"name": "text", "type": "string", "length": 32}]},
        {"name": "Wallet", "revision": '"$1"', "fields": [{"name": "gold", "type": "'"$2"'"}]}],
      "archetypes": [{"name": "Account", "components": ["Label", "Wallet"]}]}'
}

schema 1 i32 >first.json
schema 2 i64 >next.json
"$shell" --create world -c 'schema load first.json' -c 'spawn Account Label.text="ada"' \
    -c 'spawn Account Label.text="mallory" Wallet.gold=10' >/dev/null

awk '/^<!-- server: [a-z]+ -->$/ { print "server_" $3 }
     /^```/ { inside = $0 == "```sh"; next }
     inside' "$page" >script
# shellcheck source=/dev/null
source ./script >output

expect() {
    [[ $1 =~ $2 ]] || { echo "expected $2 in: $1" && exit 1; }
}

gold() {
    "$shell" --format csv "$1" -c 'SELECT group_concat(gold, char(32)) FROM Wallet'
}

expect "$(cat output)" 'trade 77'
expect "$(cat output)" 'Wallet.gold +10 +999999'
expect "$(cat output)" 'server +live'
expect "$(cat orrery.prom)" 'orrery_tick_seconds_count\{[^}]*\} 1'
expect "$(gold nightly)" '0 10'
expect "$("$shell" staging -c hash)" "^$("$shell" nightly -c hash)\$"
expect "$(gold exploited)" '15 999999'
expect "$(gold world)" '15 10'
expect "$("$shell" world -c 'schema Wallet')" i64
expect "$("$shell" before-migration -c 'schema Wallet')" i32
expect "$("$shell" world -c retain)" 1d
echo "ran $(grep -c '^orrery' script) commands"
