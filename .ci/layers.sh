#!/bin/sh
# Fails if a folder uses one that is not below it. docs/architecture.md has the order.
set -eu
cd "$(dirname "$0")/.."

status=0
checked=

# Usage: may_use FOLDER OTHER...
may_use() {
    folder=$1
    checked="$checked $folder/"
    allowed=$(echo "$@" | tr ' ' '|')
    ! grep -rn '^#include "' "$folder" | grep -Ev "#include \"($allowed)/" || status=1
}

may_use format
may_use reader format
may_use command format registrar/support registrar/symfile
for library in object infer; do
    may_use registrar/$library format registrar/support
done
for agent in collector jvmti; do
    may_use agents/$agent format registrar/support
done

# Any folder can include the public headers, so their calls are checked by name.
# Usage: may_not_call 'FOLDER...' HIGHER_FOLDER
may_not_call() {
    calls=$(grep -rhE '^[a-z][^(]*jitsym_[a-z_]+\(' "$2" | grep -Ev '^(static|typedef)' |
        grep -oE 'jitsym_[a-z_]+\(') || return 0
    for lower in $1; do
        ! grep -rnF "$calls" "$lower" || status=1
    done
}

below=format
for layer in support core 'symfile lookup' 'backtrace announce' 'sampling partition' \
    'debugger listeners unwind' api; do
    for name in $layer; do
        may_use "registrar/$name" "$below"
        may_not_call "$below" "registrar/$name"
    done
    for name in $layer; do
        below="$below registrar/$name"
    done
done

# These reach the outputs only through api/.
for name in builder source; do
    may_use registrar/$name format registrar/support registrar/core registrar/api
    may_not_call "$below" registrar/$name
done

for folder in registrar/*/; do
    case $checked in
    *" $folder"*) ;;
    *) echo "$0: $folder has no place in the order" >&2 && exit 1 ;;
    esac
done

[ $status = 0 ] || echo "$0: those lines point the wrong way" >&2
exit $status
