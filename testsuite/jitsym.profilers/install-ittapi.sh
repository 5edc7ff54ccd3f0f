#!/bin/sh
# Usage: install-ittapi.sh FOLDER
# Installs Intel's header and stub, which Debian does not package, from conda-forge.
# Exits with 77 if that needs micromamba and there is none.
set -eu

folder=$1
[ ! -f "$folder/env/lib/libittnotify.a" ] || exit 0
command -v micromamba >/dev/null || exit 77
micromamba create --yes --quiet --root-prefix "$folder/root" --prefix "$folder/env" \
    --override-channels --channel conda-forge --no-deps ittapi-static
