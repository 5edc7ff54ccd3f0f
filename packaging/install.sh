#!/bin/sh
# Usage: install.sh READER [OPTIONAL-LIBRARY DESCRIPTION]...
# For `make install`. READER is empty if it was not built. Writes nothing in the build folder.
set -eu
. packaging/prefix.sh
umask 022

# Each function that takes a path adds DESTDIR to it.

make_folder() {
    [ ! -d "$DESTDIR$1/" ] || return 0
    make_folder "${1%/*}" || return
    [ ! -d "$DESTDIR$1/" ] || return 0 # the path ends in a slash
    mkdir -- "$DESTDIR$1" || return
    printf '%s/\n' "$1" >>"$scratch/made"
}

claim() {
    make_folder "${1%/*}"
    printf '%s\n' "$1" >>"$scratch/made"
}

# put MODE FILE PATH
put() {
    claim "$3"
    install -T -m "$1" -- "$2" "$DESTDIR$3"
}

# put_link TARGET PATH
put_link() {
    claim "$2"
    ln -sfT -- "$(realpath -m --relative-to="$DESTDIR${2%/*}" -- "$DESTDIR${1%/*}")/${1##*/}" \
        "$DESTDIR$2"
}

# put_template FILE PATH [NAME=VALUE]...: replaces each @NAME@, from the environment by default.
put_template() {
    template=packaging/$1 path=$2
    shift 2
    # shellcheck disable=SC2016 # awk's own
    env "$@" awk '{
        while (match($0, /@[A-Z_]+@/)) {
            printf "%s%s", substr($0, 1, RSTART - 1), ENVIRON[substr($0, RSTART + 1, RLENGTH - 2)]
            $0 = substr($0, RSTART + RLENGTH)
        }
        print
    }' "$template" >"$scratch/file"
    put 644 "$scratch/file" "$path"
}

# Also after a failure, so that `make uninstall` can clear up.
write_manifest() {
    if [ -s "$scratch/made" ] && [ -d "$DESTDIR${manifest%/*}" ]; then
        [ ! -f "$DESTDIR$manifest" ] || cat -- "$DESTDIR$manifest" >>"$scratch/made"
        sort -u "$scratch/made" >"$DESTDIR$manifest"
    fi
    rm -rf "$scratch"
}

# As root, GDB's Python would leave its caches all over /usr.
ask_gdb() {
    # shellcheck disable=SC2086 # a command and its options
    PYTHONDONTWRITEBYTECODE=1 $GDB -nx -batch -iex 'set debuginfod enabled off' "$@" </dev/null \
        2>/dev/null || true
}

# GDB moves its folders with its executable, and --configuration prints them as they were built.
gdb_data_folder() {
    ask_gdb -ex 'show data-directory' | sed -n 's/^[^"]*"\(.*\)"\.$/\1/p'
}

gdb_configured() {
    ask_gdb --configuration | sed -n "s/ (relocatable)\$//; s/^[[:space:]]*--with-$1=//p"
}

is_same_folder() {
    [ -n "$1" ] && [ "$(realpath -m -- "$1")" = "$(realpath -m -- "$2")" ]
}

# It is lib/gdb on Debian and conda-forge, but follows the --libdir that GDB was built with.
default_reader_folder() {
    built_for=$(gdb_configured gdb-datadir)
    built_for=${built_for%/share/gdb}
    folder=$(gdb_configured jit-reader-dir)
    case $folder in
    "$built_for"/*) is_same_folder "$gdb_data" "$PREFIX/share/gdb" || folder=$built_for/lib/gdb ;;
    *) folder=$built_for/lib/gdb ;;
    esac
    printf '%s\n' "$PREFIX${folder#"$built_for"}"
}

put_headers() {
    for header in include/*.h include/jitsym/*.h; do
        put 644 "$header" "$INCLUDEDIR/${header#include/}"
    done
    printf '#ifndef JITSYM_GDB_SCRIPT\n#define JITSYM_GDB_SCRIPT "%s"\n#endif\n\n' "$script" |
        cat - include/jitsym/autoload.h >"$scratch/file"
    put 644 "$scratch/file" "$INCLUDEDIR/jitsym/autoload.h"
}

put_shared_library() {
    put 755 "$BUILD/$1.so" "$LIBDIR/$1.so.$VERSION"
    claim "$LIBDIR/$1.so.$SOVERSION"
    ln -sfT "$1.so.$VERSION" "$DESTDIR$LIBDIR/$1.so.$SOVERSION"
    claim "$LIBDIR/$1.so"
    ln -sfT "$1.so.$SOVERSION" "$DESTDIR$LIBDIR/$1.so"
}

# The scripts themselves go under AUTOLOADDIR: GDB follows the links to a script that a program
# names, before it asks whether the folder is trusted.
put_gdb_files() {
    for file in gdb-scripts/*.py gdb-scripts/jitsym_gdb/*.py; do
        put 644 "$file" "${script%/*}/${file#gdb-scripts/}"
    done
    put_link "$script" "$DATADIR/jitsym/jitsym.py"
    # GDB goes by the library's real path.
    real_libdir=$(realpath -m ${DESTDIR:+--no-symlinks} "$LIBDIR")
    put_link "$script" "$AUTOLOADDIR$real_libdir/libjitsym.so.$VERSION-gdb.py"
    if [ -n "$reader" ]; then
        put 755 "$built_reader" "$reader"
        put_link "$reader" "${script%/*}/jitsym-reader.so"
    fi
}

# The command finds the other parts through links beside it, so an installation can be moved.
put_command() {
    home=$LIBDIR/jitsym
    put 755 "$BUILD/jitsym" "$home/jitsym"
    put_link "$script" "$home/jitsym.py"
    put_link "$LIBDIR/libjitsym.so.$SOVERSION" "$home/libjitsym.so.$SOVERSION"
    put_link "$home/jitsym" "$BINDIR/jitsym"
    put_link "$home/jitsym" "${script%/*}/jitsym"
    put_template ../command/jitsym.1 "$MANDIR/man1/jitsym.1"
}

# In terms of ${prefix} where possible, for `pkg-config --define-prefix`.
for_pkg_config() {
    case $1 in
    "$PREFIX"/*) set -- "\${prefix}${1#"$PREFIX"}" ;;
    esac
    printf '%s\n' "$1" | sed 's/#/\\#/g'
}

# put_pkg_config TEMPLATE NAME [NAME=VALUE]...
put_pkg_config() {
    template=$1.pc.in path=$LIBDIR/pkgconfig/$2.pc
    shift 2
    put_template "$template" "$path" PREFIX="$(for_pkg_config "$PREFIX")" \
        LIBDIR="$(for_pkg_config "$LIBDIR")" INCLUDEDIR="$(for_pkg_config "$INCLUDEDIR")" \
        READER="$(for_pkg_config "$reader")" SCRIPT="$(for_pkg_config "$script")" "$@"
}

# Relative to the package's folder, if the two would move together.
for_cmake() {
    case "$LIBDIR:$1" in
    "$PREFIX"/*:"$PREFIX"/*) realpath -m --relative-to="$DESTDIR$cmake_folder" -- "$DESTDIR$1" ;;
    *) printf '%s\n' "$1" ;;
    esac
}

put_cmake_package() {
    for file in jitsym-config.cmake jitsym-config-version.cmake; do
        put_template "$file.in" "$cmake_folder/$file" INCLUDEDIR="$(for_cmake "$INCLUDEDIR")" \
            READER="$(for_cmake "$reader")" SCRIPT="$(for_cmake "$script")"
    done
}

built_reader=$1
shift
PREFIX=${PREFIX%/}
gdb_data=$(gdb_data_folder)
reader=${built_reader:+${READERDIR:-$(default_reader_folder)}/jitsym-reader.so}
script=$AUTOLOADDIR/jitsym/jitsym.py
cmake_folder=$LIBDIR/cmake/jitsym

scratch=$(mktemp -d)
trap write_manifest EXIT
trap 'exit 1' HUP INT TERM
if ! { mkdir -p -- "$DESTDIR/" && make_folder "${manifest%/*}" && [ -w "$DESTDIR${manifest%/*}" ]; }; then
    fail "cannot write in $DESTDIR$DATADIR. Use sudo, or another PREFIX."
fi

put_headers
put 644 "$BUILD/libjitsym.a" "$LIBDIR/libjitsym.a"
put_shared_library libjitsym
put_pkg_config jitsym jitsym
put_pkg_config jitsym-autoload jitsym-autoload
while [ $# -gt 0 ]; do
    put_shared_library "libjitsym-$1"
    put_pkg_config jitsym-optional "jitsym-$1" NAME="$1" DESCRIPTION="$2"
    shift 2
done
# Runtimes load these by path and nothing links them, so they have no version.
for agent in $AGENTS; do
    put 755 "$BUILD/libjitsym-$agent.so" "$LIBDIR/libjitsym-$agent.so"
done
put_cmake_package
put_gdb_files
put_command
put 755 tools/perf-mprotect.py "$DATADIR/jitsym/perf-mprotect.py"

printf 'Installed jitsym %s in %s.\n' "$VERSION" "$DESTDIR${PREFIX:-/}"
[ -z "$DESTDIR" ] || exit 0
if libdir_is_cached; then
    update_loader_cache
else
    printf 'The loader may not search %s: link with -rpath, or set LD_LIBRARY_PATH.\n' "$LIBDIR"
fi
if [ -n "$gdb_data" ] && ! is_same_folder "$gdb_data/auto-load" "$AUTOLOADDIR"; then
    echo "For GDB to load jitsym's script by itself, put this in ~/.gdbinit:"
    printf '    add-auto-load-%s %s\n' scripts-directory "$AUTOLOADDIR" safe-path "$AUTOLOADDIR"
fi
