#!/bin/sh
# Usage: debug-emulated.sh MACHINE PROGRAM ARGUMENT [GDB OPTION...]
# Starts a cross-built program under qemu-user, and connects $GDB (gdb-multiarch) to it.
set -eu

machine=$1 program=$2 argument=$3
shift 3
gdb=${GDB:-gdb-multiarch}
root=${QEMU_LD_PREFIX:-/usr/$machine-linux-gnu}
for tool in "qemu-$machine" "${gdb%% *}"; do
    command -v "$tool" >/dev/null && continue
    echo "$0: there is no $tool. On Debian, install qemu-user and gdb-multiarch." >&2
    exit 1
done

folder=$(mktemp -d)
"qemu-$machine" -L "$root" -g "$folder/stub" "$program" "$argument" &
qemu=$!
trap 'kill -KILL $qemu 2>/dev/null || true; rm -rf "$folder"' EXIT
trap 'exit 130' INT TERM
until [ -S "$folder/stub" ]; do
    kill -0 $qemu
    sleep 0.1
done
$gdb -ex "set sysroot $root" -ex "file $program" -ex "target remote $folder/stub" "$@"
