# shellcheck shell=sh
# What install.sh and uninstall.sh share. install.mk gives them their settings in the environment.

export LC_ALL=C

fail() {
    printf 'jitsym: %s\n' "$1" >&2
    exit 1
}

# These paths go into C, CMake and pkg-config files, and into lists of folders for GDB.
for name in PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR MANDIR AUTOLOADDIR READERDIR; do
    eval "value=\$$name"
    # shellcheck disable=SC2154 # eval sets it
    case $value in
    *[\"\$\\:\;[:cntrl:]]*) fail "$name cannot hold any of \" \$ \\ : ; or a control character" ;;
    /* | '') ;;
    *) fail "$name must be an absolute path, and is $value" ;;
    esac
done

# One line for each file that was installed, and for each folder that had to be made, with a slash.
# shellcheck disable=SC2034 # both scripts use it
manifest=$DATADIR/jitsym/installed-files

run_ldconfig() {
    # shellcheck disable=SC2086 # a command and its options
    PATH=$PATH:/usr/sbin:/sbin ${LDCONFIG:-true} "$@"
}

# Whether the dynamic loader finds the libraries in LIBDIR through its cache.
libdir_is_cached() {
    [ -z "$DESTDIR" ] && run_ldconfig -N -X -v 2>/dev/null | sed -n 's|^\(/[^:]*\):.*|\1|p' |
        xargs -r -d '\n' realpath -m | grep -Fqx "$(realpath -m "$LIBDIR")"
}

update_loader_cache() {
    run_ldconfig || echo "jitsym: run ldconfig as root, to bring the loader's cache up to date." >&2
}
