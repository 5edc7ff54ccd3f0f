#!/bin/sh
# Usage: unpack-debian.sh FOLDER ARCHITECTURE PACKAGE...
# Unpacks Debian packages, of any architecture, into FOLDER/root, unless they are there already,
# and leaves the system's own alone. A package can be ONE|OTHER, for the first that this release has.
# Exits with 77 on a system that is not Debian.
set -eu

folder=$1 architecture=$2
shift 2
[ ! -d "$folder/root" ] || exit 0
grep -qsx ID=debian /etc/os-release || exit 77
rm -rf "$folder"
mkdir -p "$folder/work/lists/partial"
cd "$folder/work"

apt() {
    apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" \
        -o Dir::State::Status=/dev/null -o "APT::Architecture=$architecture" \
        -o "APT::Architectures=$architecture" -o Acquire::Languages=none "$@"
}
apt update || true # a source that lacks the architecture is no obstacle
download() {
    for name in $(echo "$1" | tr '|' ' '); do
        ! apt download "$name" || return 0
    done
    return 1
}
for package; do
    download "$package"
done
for package in ./*.deb; do
    dpkg-deb -x "$package" root
done
mv root ..
rm -rf "$PWD"
