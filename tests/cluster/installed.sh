#!/usr/bin/env bash
# installed.sh BUILD COMPILER: a program opens a zone with an installed and moved copy of the cluster
# library, found in each way that it can be. It runs under postgres.sh.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cmake --install "$1" --prefix "$work/installed" >/dev/null
mv installed moved

cat >user.c <<'END'
#include <orrery/cluster.h>
#include <string.h>
int main(int count, char **words)
{
    orr_zone *zone;
    orr_zone_desc desc = ORR_INIT(orr_zone_desc, .connection = words[1], .schema = "installed",
                                  .name = words[count - 1]);
    /* The message has to pass from one library to the other. */
    if (orr_zone_open(&desc, &zone) != ORR_NOT_FOUND || !strstr(orr_error_message(), "installed")) {
        return 1;
    }
    desc.flags = ORR_ZONE_CREATE;
    return orr_zone_open(&desc, &zone) || orr_zone_wait(zone, ORR_EVERYTHING, 60) ||
           orr_zone_close(zone);
}
END
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.21)
project(user C)
find_package(orrery REQUIRED)
foreach(library cluster cluster_static)
  add_executable(${library} user.c)
  target_link_libraries(${library} orrery::${library})
endforeach()
END
cmake -B built -DCMAKE_C_COMPILER="$2" -DCMAKE_PREFIX_PATH="$work/moved" >/dev/null
cmake --build built >/dev/null

PKG_CONFIG_PATH=$(dirname "$(find "$work/moved" -name orrery-cluster.pc)")
export PKG_CONFIG_PATH
# shellcheck disable=SC2046
"$2" user.c $(pkg-config --cflags --libs orrery-cluster) -o built/pkg-config \
    -Wl,-rpath,"$(pkg-config --variable=libdir orrery-cluster)"
if command -v c++ >/dev/null; then
    # shellcheck disable=SC2046
    c++ -std=c++11 -Wall -Wpedantic -Werror -fsyntax-only $(pkg-config --cflags orrery-cluster) \
        -x c++ - <<<'#include <orrery/cluster.h>'
fi

for way in cluster cluster_static pkg-config; do
    "built/$way" "$ORRERY_POSTGRES" "$way $$"
    echo "works: $way"
done
