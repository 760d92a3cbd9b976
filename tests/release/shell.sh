#!/usr/bin/env bash
# shell.sh SHELL: 1.0/answers.txt has commands, each followed by the JSON that release 1.0's shell
# gave for it on format-1/. Today's must give the same, and its backup must be whole.
set -euo pipefail
shell=$1 release=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$release/format-1" world

sed -n '1~2p' "$release/1.0/answers.txt" | while read -r command; do
    echo "$command"
    "$shell" --format json world -c "$command"
done | diff "$release/1.0/answers.txt" -
diff <("$shell" world -c hash) <("$shell" b -c hash)
