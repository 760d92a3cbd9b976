#!/usr/bin/env bash
# Fails if a folder includes one that it may not, or if something new is at the top level.
set -euo pipefail
cd "$(dirname "$0")/../.."
failed=0

# only_includes FILES FOLDER...: the quoted includes under FILES are all from those folders.
only_includes() {
    local files=$1 allowed
    shift
    allowed=$(IFS='|' && echo "$*")
    # shellcheck disable=SC2086
    if grep -rnE '^\s*#\s*include\s*("[^"]*/|<(base|schema|storage|spatial|txn|engine|cli|tests)/)' \
        $files | grep -vE "include \"($allowed)/"; then
        echo "^ these may include only: ${*:-the public headers}" >&2
        failed=1
    fi
}

below=()
for folder in base schema storage spatial txn engine; do
    below+=("$folder")
    only_includes "$folder" "${below[@]}"
done
only_includes "$(find spatial -type f ! -name 'index.[ch]')" base spatial
only_includes include
only_includes examples
only_includes cli cli
only_includes tests/bench tests/bench

for entry in *; do
    case $entry in
    CMakeLists.txt | README.md | run | include | base | schema | storage | spatial | txn | engine) ;;
    cli | tests | examples | docs | build | build-*) ;;
    *)
        if git ls-files --error-unmatch "$entry" >/dev/null 2>&1; then
            echo "$entry does not belong at the top level" >&2
            failed=1
        fi
        ;;
    esac
done
exit "$failed"
