#!/usr/bin/env bash
# planted.sh COMPILER: the checks of rings and of layers pass a sound tree, and fail a planted fault.
set -euo pipefail
checks=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# refused WORDS COMMAND...
refused() {
    if "${@:2}" >output 2>&1 || ! grep -q "$1" output; then
        cat output && echo "not refused with '$1': ${*:2}" && exit 1
    fi
}

echo 'int b(void); int a(void) { return b(); }' >a.c
echo 'int c(void); int b(void) { return c(); }' >b.c
echo 'int c(void) { return 0; }' >chain.c
echo 'int a(void); int c(void) { return a(); }' >ring.c
"$1" -c a.c b.c chain.c ring.c
"$checks/rings.sh" a.o b.o chain.o
refused 'ring.o uses a' "$checks/rings.sh" a.o b.o ring.o

mkdir -p tree/{txn/state,storage/disk,cli/sql,engine,net/{decoder,cluster}}
echo '#include "txn/state/gate.h"' >tree/txn/sound.c
"$checks/layers.sh" tree
while read -r file header; do
    echo "#include $header" >"tree/$file"
    refused "$file" "$checks/layers.sh" tree
    rm "tree/$file"
done <<'END'
txn/state/up.c "txn/view.h"
txn/up.c "engine/database.h"
txn/up.c <engine/database.h>
storage/disk/aside.c "storage/rows/world.h"
cli/sql/inside.c "base/vec.h"
engine/up.c "net/wire.h"
net/inside.c "engine/database.h"
net/down.c "net/cluster/zone.h"
net/cluster/inside.c "engine/database.h"
net/cluster/aside.c "net/packet.h"
net/decoder/ours.c "base/vec.h"
net/decoder/public.c <orrery/common.h>
net/decoder/posix.c <unistd.h>
END
mkdir tree/txn/new
refused 'txn/new' "$checks/layers.sh" tree
