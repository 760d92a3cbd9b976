#!/usr/bin/env bash
# layers.sh [ROOT]: fails if a folder includes one that it may not, or if something new is at the top
# level.
set -euo pipefail
cd "${1:-$(dirname "$0")/../..}"
failed=0

# The library's folders, lowest first. Each may include itself and all before it, unless it has a list
# of its own.
layers=(base schema storage/rows storage/disk storage spatial/shapes spatial/tree spatial/grid
    spatial/pose spatial/past spatial txn/state txn txn/copy txn/commands engine/query
    engine/interest engine/events engine/tick engine/figures engine/log engine/dump engine net
    net/cluster)
declare -A only=([storage/disk]="base" [spatial/shapes]="base" [spatial/tree]="base spatial/shapes"
    [spatial/grid]="base spatial/shapes spatial/tree spatial/tree/kernels" [spatial/pose]="base"
    [net]="base" [net/cluster]="base")

# check_includes PATTERN FILE...: each of their includes with a folder of ours matches PATTERN.
check_includes() {
    local ours='^\s*#\s*include\s*("[^"]*/|<(base|schema|storage|spatial|txn|engine|net|cli|tests)/)'
    if (($# > 1)) && grep -HnE "$ours" "${@:2}" | grep -vE "include \"($1)[^/]*\""; then
        echo "^ these includes go against the layers" >&2
        failed=1
    fi
}

shopt -s nullglob globstar
below=""
for folder in "${layers[@]}"; do
    below+=" $folder"
    allowed="$folder/|$folder/kernels/"
    for other in ${only[$folder]:-$below}; do
        allowed+="|$other/"
    done
    check_includes "$allowed" "$folder"/*.[ch] "$folder"/kernels/*.[ch]
done
others=(spatial/{tree,grid}/kernels net/decoder net/cluster/include{,/orrery})
for folder in {base,schema,storage,spatial,txn,engine,net}/**/; do
    if [[ "$below ${others[*]} " != *" ${folder%/} "* ]]; then
        echo "$folder has no place among the layers in $0" >&2
        failed=1
    fi
done

# These have only the public headers, and their own.
check_includes 'nothing/' {,net/cluster/}include/**/*.{h,hpp} examples/**/*.{c,h,cpp}
check_includes 'cli/[a-z]+/' cli/**/*.[ch]
check_includes 'tests/bench/' tests/bench/*.{c,h,cpp,hpp}

# The decoder has only its own header and standard C's, so that a client can copy it.
decoder=(net/decoder/*.[ch])
if ((${#decoder[@]} > 0)) && grep -HnE '^\s*#\s*include' "${decoder[@]}" |
    grep -vE 'include ("orrery_decoder\.h"|<(std[a-z]+|string)\.h>)'; then
    echo "^ the decoder must stand alone" >&2
    failed=1
fi

for entry in *; do
    case $entry in
    CMakeLists.txt | README.md | run | include | base | schema | storage | spatial | txn | engine) ;;
    net | cli | tests | examples | docs | build | build-*) ;;
    *)
        if git ls-files --error-unmatch "$entry" >/dev/null 2>&1; then
            echo "$entry does not belong at the top level" >&2
            failed=1
        fi
        ;;
    esac
done
exit "$failed"
