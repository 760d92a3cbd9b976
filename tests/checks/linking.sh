#!/usr/bin/env bash
# linking.sh: links the examples in each way, to the Orrery that pkg-config finds, and runs them.
# linking.sh ARCHIVE: loads many copies of a library that was built with ORRERY_DYNAMIC_TLS.
# shellcheck disable=SC2046
set -euo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
quickstart=$source/examples/quickstart/quickstart
libraries=$(pkg-config --variable=libdir orrery)
rpath=-Wl,-rpath,$libraries
cc -D_GNU_SOURCE "$source/tests/checks/plugin_host.c" -o host -pthread -ldl

# Each run of the quickstart adds a ship and three ticks to the folder `world`.
# reaches TICK COMMAND...
reaches() {
    rm -rf world
    "${@:2}" >output
    [[ $(tail -1 output) == "tick $1: "* ]] || { cat output && exit 1; }
}

# plugin_with ARCHIVE COPIES: makes own1.so and so on, each with Orrery inside.
plugin_with() {
    local copy
    cc -shared -fPIC "$quickstart.c" $(pkg-config --cflags orrery) "$1" -llmdb -lsqlite3 -lxxhash \
        -pthread -lm -Wl,--exclude-libs,ALL,--no-undefined -o own1.so
    [[ $(nm -D own1.so) != *orr_* ]]
    for ((copy = 2; copy <= $2; copy++)); do
        cp own1.so own$copy.so
    done
}

if (($# > 0)); then
    plugin_with "$1" 8
    reaches 120 ./host 5 ./own?.so
    echo '#include <orrery/orrery.h>
    orr_db *db;
    int open_world(void) { return orr_open("world", NULL, &db); }
    int close_world(void) { return orr_close(db); }' >opener.c
    cc -shared -fPIC opener.c $(pkg-config --cflags orrery) "$1" -llmdb -lsqlite3 -lxxhash -pthread -lm \
        -Wl,--exclude-libs,ALL -o first.so
    cp first.so second.so
    echo '#include <dlfcn.h>
    #include <orrery/orrery.h>
    #include <stdlib.h>
    #define CALL(copy, name) ((int (*)(void))dlsym(dlopen("./" copy ".so", RTLD_NOW), name))()
    int main(void) { return CALL("first", "open_world") || CALL("second", "open_world") != ORR_BUSY ||
                            !system("./host 1 ./own1.so 2>/dev/null") || CALL("first", "close_world") ||
                            CALL("second", "open_world") || CALL("second", "close_world"); }' >rivals.c
    cc rivals.c $(pkg-config --cflags orrery) -ldl -o rivals
    ./rivals
    echo "works: eight plug-ins with a copy each, and one writer among copies"
    exit
fi

cc "$quickstart.c" $(pkg-config --cflags --libs orrery) "$rpath" -o shared
reaches 3 ./shared
echo '#include <orrery/orrery.h>
int main() { orr_options options{sizeof options}; orr_db *db;
             return orr_open(nullptr, &options, &db) || orr_close(db); }' >old.cpp
c++ -std=c++11 -Wall -Wpedantic -Werror old.cpp $(pkg-config --cflags --libs orrery) "$rpath" -o old
./old
echo "works: pkg-config, from C and C++11"

# glibc warns of SQLite's call of dlopen(), which is for extensions. Orrery loads none.
cc -static "$quickstart.c" $(pkg-config --static --cflags --libs orrery) -o static 2>warnings ||
    { cat warnings && exit 1; }
[[ $(readelf -lW static) != *INTERP* ]]
# The two may compute checksums with different code.
reaches 9 bash -c './shared && ./static && ./shared'
echo "works: fully static"

cc -shared -fPIC "$quickstart.c" $(pkg-config --cflags --libs orrery) "$rpath" -o plugin.so
c++ -std=c++17 -shared -fPIC "$quickstart.cpp" $(pkg-config --cflags --libs orrery) "$rpath" -o cpp.so
reaches 60 ./host 10 ./cpp.so ./plugin.so
plugin_with "$libraries/liborrery.a" 1
reaches 30 ./host 10 ./own1.so
echo "works: in plug-ins, loaded and unloaded"

cc "$source"/examples/arena/*.c $(pkg-config --cflags --libs orrery orrery-decoder) "$rpath" \
    -pthread -lm -o arena
./arena --bots 3 --ticks 30 >/dev/null
echo "works: the decoder by pkg-config"

# Debian's archive of libpq is not whole, so only Orrery's own libraries are static.
census=("$source/examples/cluster/census.c" $(pkg-config --cflags orrery-cluster))
cc "${census[@]}" $(pkg-config --libs orrery-cluster) "$rpath" -o census
cc "${census[@]}" $(pkg-config --static --libs orrery-cluster | sed -E 's/-l(orrery\w*)/-l:lib\1.a/g') \
    -o census_static
[[ $(readelf -d census_static) != *liborrery* ]]
"$source/tests/checks/finds_no_server.sh" ./census ./census_static
cc -shared -fPIC "$quickstart.c" -Wl,--no-as-needed $(pkg-config --cflags --libs orrery-cluster) "$rpath" \
    -o zone.so
reaches 15 ./host 5 ./zone.so
echo "works: the cluster library by pkg-config, also in a plug-in"
