#!/bin/sh
# Usage: .ci/in-debian.sh RELEASE COMMAND...
# Runs COMMAND in a copy of this checkout, on a minimal Debian system such as trixie. The system is
# made in build/variant/RELEASE, unless it is there already. Needs root and mmdebstrap.
set -eu
cd "$(dirname "$0")/.."

release=$1
root=$PWD/build/variant/$release
shift

if [ ! -d "$root" ]; then
    rm -rf "$root.part"
    mkdir -p "$root.part"
    mmdebstrap --quiet --variant=apt --include=mount --dpkgopt=force-unsafe-io \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
        "$release" "$root.part"
    cp /etc/hosts "$root.part/etc"
    mkdir "$root.part/jitsym"
    mv "$root.part" "$root"
fi
# The JDK's packages fail to install without this folder.
mkdir -p "$root/usr/share/man/man1"
git ls-files -z --cached --others --exclude-standard | tar -c --null -T - | tar -x -C "$root/jitsym"

# Not chroot, inside which the tests could make no user namespace.
# shellcheck disable=SC2016 # the inner shell expands these
exec unshare --mount sh -euc '
    mount --bind "$0" "$0"
    cd "$0"
    for folder in dev proc sys; do mount --rbind "/$folder" "$folder"; done
    pivot_root . mnt
    umount --lazy /mnt
    cd /jitsym
    exec env -i HOME=/root PATH=/usr/sbin:/usr/bin "$@"' "$root" "$@"
