#!/usr/bin/env bash
# samples.sh SOURCE COMPILER SHELL [CXX]: compiles the samples of the docs, and runs the shell's.
#
# A page's ```c blocks are one file, its ```cpp blocks another, and its ```orrery blocks one script on
# a new database. A block after `<!-- file: NAME -->` is a file for them. The quickstarts of the README
# and of the C++ page are those in examples/.
set -euo pipefail
source=$1 compiler=$2 shell=$3 cxx=${4:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
compiled=0 scripts=0
flags=(-Wall -Wpedantic -Werror -Wno-unused -fsyntax-only -I"$source/include" -I"$source/net/decoder"
    -I"$source/net/cluster/include")

for page in "$source"/README.md "$source"/docs/*.md; do
    mkdir "$work/$(basename "$page")"
    cd "$work/$(basename "$page")"
    awk '/^<!-- file: .* -->$/ { name = $3; next }
         /^```/ { if (inside) { out = name = "" } else if (name != "") { out = name }
                  else if ($0 == "```c") { out = "samples.c" }
                  else if ($0 == "```cpp") { out = "samples.cpp" }
                  else if ($0 == "```orrery") { out = "script" }
                  inside = !inside; next }
         out != "" { print > out }' "$page"
    if [[ -f script ]]; then
        "$shell" --create world <script >output || { cat output && echo "in $page" && exit 1; }
        "$shell" world -c 'schema header --prefix game' >game_schema.h
        scripts=$((scripts + 1))
    fi
    if [[ -f samples.c ]]; then
        "$compiler" -std=c11 "${flags[@]}" -include orrery/orrery.h samples.c ||
            { echo "in $page" && exit 1; }
        compiled=$((compiled + 1))
    fi
    if [[ -f samples.cpp && -n $cxx ]]; then
        "$cxx" -std=c++17 "${flags[@]}" -include orrery/orrery.hpp samples.cpp ||
            { echo "in $page" && exit 1; }
    fi
done

diff "$work/README.md/samples.c" "$source/examples/quickstart/quickstart.c"
diff "$work/cpp.md/quickstart.cpp" "$source/examples/quickstart/quickstart.cpp"
(($(wc -l <"$source/examples/quickstart/quickstart.c") <= 60 && compiled > 0 && scripts > 0))
echo "compiled the samples of $compiled pages, and ran those of $scripts"
