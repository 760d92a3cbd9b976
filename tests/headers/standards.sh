#!/usr/bin/env bash
# standards.sh CC CXX SHELL LIBRARY: the public headers, their macros and the generated headers compile
# with no warning as C11 to C23 and as C++17 to C++23, and mean the same in both languages.
set -euo pipefail
cc=$1 cxx=$2 shell=$(realpath "$3") library=$(realpath "$4")
here=$(cd "$(dirname "$0")" && pwd)
source=${here%/tests/headers}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
includes=(-I. -I"$source/include" -I"$source/net/decoder" -I"$source/net/cluster/include")
warnings=(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wcast-qual -Wundef -Werror)

expansions() {
    "$cc" -E -P -I"$1" "$here/released.c" | sed -n '/^BEGIN/,$p' | tr -d ' \n' | sed 's/}/&\n/g'
}
diff <(expansions "$source/tests/release/1.0/include") <(expansions "$source/include")
[[ $(expansions "$source/include") == *struct_size* ]]

keywords='alignas alignof and and_eq asm bitand bitor catch char16_t char32_t class compl const_cast
constexpr decltype delete dynamic_cast explicit export friend mutable namespace new noexcept not not_eq
nullptr operator or or_eq private protected public reinterpret_cast static_assert static_cast template
this thread_local throw try typeid typename typeof typeof_unqual using virtual wchar_t xor xor_eq'
later='char8_t co_await co_return co_yield concept consteval constinit contract_assert requires'
others='class_ final override import module assert offsetof int32_t unix linux'

# Every macro without arguments that a generated header may meet, and that a field may be named.
macros() {
    printf '#include <%s>\n' assert.h math.h orrery/orrery.h >included.h
    {
        "$cc" -std=gnu2x -D_GNU_SOURCE "${includes[@]}" -dM -E -x c included.h
        "$cxx" -std=gnu++17 "${includes[@]}" -dM -E -x c++ included.h
    } | awk '$2 !~ /^(_[_A-Z]|ORR_|(NULL|bool|true|false)$)|\(/ { print $2 }' | sort -uf
}

# components NAME: as many as the fields on standard input take, all of which clients are sent.
components() {
    awk -v name="$1" '
        NR % 200 == 1 { last = name (NR > 1 ? NR : "")
                        printf "%s{\"name\": \"%s\", \"fields\": [", (NR > 1 ? "]}, " : "{\"components\": ["), last
                        send = send (NR > 1 ? ", " : "") "{\"component\": \"" last "\"}" }
        { printf "%s{\"name\": \"%s\", \"type\": \"i32\"}", (NR % 200 == 1 ? "" : ", "), $1 }
        END { print "]}], \"send\": [" send "]}" }'
}

# shellcheck disable=SC2086
printf '%s\n' $keywords $others | components Awkward >awkward.json
cp "$here/schema.json" .
macros | components Macros >macros.json
grep -q '"INFINITY"' macros.json
"$shell" --create world -c 'schema load schema.json' -c 'schema load awkward.json --merge' \
    -c 'schema load macros.json --merge' >/dev/null
"$shell" world -c 'schema header --prefix game' >schema.h
"$shell" world -c 'schema header --prefix game --client' >client.h

# These turn off all of their header's warnings, so they have one to themselves.
# shellcheck disable=SC2086
printf '%s\n' $later | components Later >later.json
"$shell" --create later -c 'schema load later.json' >/dev/null
"$shell" later -c 'schema header --prefix later --client' >later.h
cat >client.c <<'END'
#include "client.h"
#include "later.h"
#if defined(__cplusplus) && __cplusplus > 201703L
enum { LAST = offsetof(Later, requires_) };
#elif !defined(__cplusplus)
enum { LAST = offsetof(Later, requires) };
#endif
size_t size(void);
size_t size(void) { return sizeof game_description + sizeof later_description + sizeof(Awkward); }
END
if grep -q Receipt schema.h; then
    echo "the header has a component of the cluster library's" && exit 1
fi

# link COMPILER NAME: a compiler with a system of its own need not find the library's dependencies.
link() {
    "$1" "$2.o" "$library" -Wl,-rpath,"${library%/*}" -Wl,--allow-shlib-undefined -o "$2"
}

# try STANDARD [FLAG]...: older compilers know C23 and C++23 only as c2x and c++2b.
try() {
    local compile=("$cc" -x c) program
    [[ $1 != *++* ]] || compile=("$cxx" -x c++ -Wold-style-cast)
    compile+=(-std="$1" "${includes[@]}" "${warnings[@]}" "${@:2}")
    echo "$1"
    "${compile[@]}" -fsyntax-only client.c
    for program in macros generated; do
        "${compile[@]}" -c "$here/$program.c"
        link "${compile[0]}" $program
        ./$program
    done
}

try c11
try gnu17 -D_GNU_SOURCE
try c2x
try c++17
try gnu++20
try c++2b
"$cxx" -std=c++2b "${includes[@]}" "${warnings[@]}" -Wold-style-cast -c \
    "$source/examples/quickstart/quickstart.cpp"
link "$cxx" quickstart
[[ $(mkdir new && cd new && ../quickstart) == 'a ship at 3, 5' ]]
"$cxx" -std=c++11 "${includes[@]}" "${warnings[@]}" -fsyntax-only -x c++ "$here/macros.c" \
    "$here/generated.c"
"$cc" -std=c99 "${warnings[@]}" -fsyntax-only client.c
