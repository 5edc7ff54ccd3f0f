#!/bin/sh
# For `make uninstall`. Removes what install.sh has listed, whichever version that was.
set -eu
. packaging/prefix.sh

if [ ! -f "$DESTDIR$manifest" ]; then
    printf 'jitsym: nothing to uninstall: there is no %s\n' "$DESTDIR$manifest"
    exit
fi

# In this order, a folder comes after all that is in it.
paths=$(sort -r "$DESTDIR$manifest")
is_cached=$(! libdir_is_cached || echo yes)

# The list goes last, so that a run that fails can be repeated.
printf '%s\n' "$paths" | while IFS= read -r path; do
    case $path in
    */ | '') ;;
    */jitsym_gdb/__init__.py) rm -rf -- "$DESTDIR$path" "$DESTDIR${path%/*}/__pycache__" ;;
    *) rm -f -- "$DESTDIR$path" ;;
    esac
done
rm -- "$DESTDIR$manifest"
printf '%s\n' "$paths" | grep '/$' | while IFS= read -r folder; do
    [ ! -d "$DESTDIR$folder" ] || rmdir --ignore-fail-on-non-empty -- "$DESTDIR$folder"
done

[ -z "$is_cached" ] || update_loader_cache
