#!/bin/sh
# Usage: dist.sh BUILD NAME
# For `make dist`. Writes BUILD/NAME.tar.gz: a checkout's last commit, or the files of a release.
set -eu

build=$1 name=$2
tarball=$build/$name.tar.gz
mkdir -p "$build"

# Asking git would find any repository that a release was unpacked in.
if [ -e .git ]; then
    git archive --prefix="$name/" -o "$tarball" HEAD
    git --no-optional-locks diff --quiet HEAD ||
        echo "jitsym: the changes that are not committed are not in the tarball." >&2
else
    tar --create --gzip --file="$tarball" --sort=name --owner=0 --group=0 --numeric-owner \
        --exclude=./build --exclude="./$(realpath --relative-to=. "$build")" \
        --exclude=__pycache__ --exclude=.mypy_cache --transform="s|^\.|$name|S" .
fi
echo "Wrote $tarball."
