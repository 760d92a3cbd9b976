#!/usr/bin/env bash
# postgres.sh COMMAND...: runs COMMAND beside a private PostgreSQL server, which listens only on a
# Unix socket in a temporary folder, and stops the server afterwards. COMMAND is given:
#   ORRERY_POSTGRES          the connection string, for a superuser who needs no password
#   ORRERY_POSTGRES_BIN      the folder of PostgreSQL's programs
#   ORRERY_POSTGRES_FOLDER   the temporary folder; its `template` is a data folder to copy
#   PGHOST, PGPORT, PGUSER, PGDATABASE   the same server, so that no default leads to another
set -euo pipefail
if (($# == 0)); then
    echo "usage: $0 COMMAND [ARGUMENT]..." >&2
    exit 2
fi

bin=${ORRERY_POSTGRES_BIN:-$(pg_config --bindir 2>/dev/null || true)}
if [[ ! -x $bin/postgres ]]; then
    bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
fi
if [[ ! -x $bin/postgres ]]; then
    echo "postgres.sh: PostgreSQL's server is not installed; set ORRERY_POSTGRES_BIN if it is" >&2
    exit 1
fi
unset "${!PG@}"

# The server refuses root. It also gets a signal if this script is killed outright.
as_owner=(setpriv --pdeathsig QUIT)
if ((EUID == 0)); then
    owner=$(id -un postgres 2>/dev/null || echo nobody)
    as_owner+=(--reuid "$owner" --regid "$(id -g "$owner")" --clear-groups)
fi

# A socket's path is short, goes into a connection string, and must be within the owner's reach.
parent=${TMPDIR:-/tmp}
if [[ ! $parent =~ ^/[[:alnum:]/._-]{0,40}$ ]] || ! "${as_owner[@]}" test -x "$parent"; then
    parent=/tmp
fi
folder=$(mktemp -d "$parent/orrery-pg.XXXXXX")
server="" command=""

finish() {
    trap '' INT TERM HUP
    [[ -z $command ]] || kill "$command" 2>/dev/null || true
    [[ -z $server ]] || kill -QUIT "$server" 2>/dev/null || true
    wait
    rm -rf "$folder"
}
trap finish EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

fail() {
    echo "postgres.sh: $1" >&2
    cat "$folder/log" >&2
    exit 1
}

((EUID != 0)) || chown "$owner:" "$folder"
port=6543
(
    cd "$folder" # The owner may be unable to read the current folder.
    "${as_owner[@]}" "$bin/initdb" --pgdata template --username orrery --auth trust \
        --encoding UTF8 --locale C --no-sync >log 2>&1
) || fail "initdb failed"
cat >>"$folder/template/postgresql.conf" <<END
listen_addresses = ''
unix_socket_directories = '$folder'
port = $port
dynamic_shared_memory_type = mmap
END
# One role must give a password, for the tests of that.
printf 'local all guarded scram-sha-256\nlocal all all trust\n' >"$folder/template/pg_hba.conf"
cp -a "$folder/template" "$folder/data"

# In a session of its own, so that an interrupt reaches COMMAND while the server still runs.
(cd "$folder" && exec setsid "${as_owner[@]}" "$bin/postgres" -D data </dev/null >>log 2>&1) &
server=$!
export PGHOST=$folder PGPORT=$port PGUSER=orrery PGDATABASE=postgres
deadline=$((SECONDS + 60))
until "$bin/pg_isready" --quiet; do
    kill -0 "$server" 2>/dev/null && ((SECONDS < deadline)) || fail "the server did not start"
    sleep 0.05
done

export ORRERY_POSTGRES="host=$folder port=$port user=orrery dbname=postgres"
export ORRERY_POSTGRES_BIN=$bin ORRERY_POSTGRES_FOLDER=$folder
# In the background, since a trap would wait for a command in the foreground.
(trap - INT QUIT && exec "$@") <&0 &
command=$!
status=0
wait "$command" || status=$?
command=""
exit "$status"
