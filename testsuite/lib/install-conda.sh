#!/bin/sh
# Usage: install-conda.sh FOLDER FILE [--with-deps] PACKAGE...
# Installs packages that Debian lacks from conda-forge into FOLDER/env, unless FILE is there already.
# Exits with 77 if that needs micromamba and there is none.
set -eu

folder=$1
file=$folder/env/$2
[ ! -f "$file" ] || exit 0
shift 2
if [ "$1" = --with-deps ]; then shift; else set -- --no-deps "$@"; fi
command -v micromamba >/dev/null || exit 77
micromamba create --yes --quiet --root-prefix "$folder/root" --prefix "$folder/env" \
    --override-channels --channel conda-forge "$@" && [ -f "$file" ] && exit
# Or the next run could take half an installation for a whole one.
rm -rf "$folder/env"
echo "$0: cannot get $file from $*" >&2
exit 1
