#!/usr/bin/env bash
# tidy.sh BUILD: runs clang-tidy on each file of BUILD/compile_commands.json, from the project's root.
#
# A clean file leaves a receipt, named for the tool, its checks and the file's commands, that lists
# the checksum of every file that was read. While those match, the file is not analysed again. Paths
# in the project are relative, so that all checkouts share the receipts.
set -euo pipefail
export build=${1:?name the build folder}
export receipts=${XDG_CACHE_HOME:-${HOME:-$build}/.cache}/orrery/tidy
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$receipts"
find "$receipts" -type f -mtime +30 -delete
# The version names the host's CPU too, on which -march=native depends.
setting=$(clang-tidy --version && cat "$(command -v clang-tidy)" "$0" | sha256sum)
export work setting

tidy_one() {
    set -euo pipefail
    local file=$1 commands name receipt read
    commands=$(grep -F -B 1 "\"file\": \"$file\"" "$build/compile_commands.json")
    name=$({ echo "$setting ${commands//"$PWD"/}" && checks_of "$file"; } | sha256sum)
    receipt=$receipts/${name%% *} read=$work/${name%% *}
    if sha256sum --check --status --strict "$receipt" 2>/dev/null; then
        touch "$receipt"
        return
    fi
    touch "$read.started"
    clang-tidy -p "$build" --quiet --extra-arg=-fno-caret-diagnostics \
        --extra-arg={-Xclang,-sys-header-deps,-Xclang,-header-include-file,-Xclang,"$read"} "$file"
    local paths path
    mapfile -t paths < <(echo "$file" | sort -u - "$read")
    for path in "${paths[@]}"; do
        # What changed in the meantime may not be what was analysed.
        [[ $path -ot $read.started ]] || return 0
    done
    sha256sum -- "${paths[@]#"$PWD"/}" >"$receipt.$$"
    mv "$receipt.$$" "$receipt"
}

# Prints each .clang-tidy from the file's folder upward.
checks_of() {
    local folder=$1
    while [[ $folder == */* ]]; do
        folder=${folder%/*}
        [[ ! -f $folder/.clang-tidy ]] || cat "$folder/.clang-tidy"
    done
}
export -f tidy_one checks_of

sed -n 's/^ *"file": "\(.*\)",\{0,1\}$/\1/p' "$build/compile_commands.json" |
    sort -u >"$work/files"
[[ -s $work/files ]]
# C++ takes longest, so it goes first.
# shellcheck disable=SC2016
{ sed -n '/\.cpp$/p' "$work/files" && sed '/\.cpp$/d' "$work/files"; } |
    xargs -d '\n' -P "$(nproc)" -n 1 bash -c 'tidy_one "$1"' tidy.sh
echo "tidy.sh: analysed $(find "$work" -name '*.started' | wc -l) of $(wc -l <"$work/files") files;" \
    "the rest are unchanged since they were found clean" >&2
