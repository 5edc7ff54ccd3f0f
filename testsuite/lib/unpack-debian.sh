#!/bin/sh
# Usage: unpack-debian.sh FOLDER ARCHITECTURE PACKAGE...
# Unpacks Debian packages, of any architecture, into FOLDER/root, unless they are there already,
# and leaves the system's own alone. Exits with 77 if apt cannot get them.
set -eu

folder=$1 architecture=$2
shift 2
[ ! -d "$folder/root" ] || exit 0
command -v apt-get >/dev/null || exit 77
rm -rf "$folder"
mkdir -p "$folder/work/lists/partial"
cd "$folder/work"

apt() {
    apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" \
        -o Dir::State::Status=/dev/null -o "APT::Architecture=$architecture" \
        -o "APT::Architectures=$architecture" -o Acquire::Languages=none "$@"
}
apt update || true # a source that lacks the architecture is no obstacle
apt download "$@" || exit 77
for package in ./*.deb; do
    dpkg-deb -x "$package" root
done
mv root ..
rm -rf "$PWD"
