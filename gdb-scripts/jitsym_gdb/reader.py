"""Loading jitsym-reader.so, and using it to make GDB read the process's symfiles again."""

from __future__ import annotations

import ctypes
import os

import gdb

from . import text
from .running import Runner

_FILE_NAME = "jitsym-reader.so"
# Tells the reader that GDB holds no symfiles, so that it runs no commands of its own to drop them.
_RELOADING_MARK = "_jitsym_reloading"


def _default_path() -> str:
    """`make install` puts a link beside the script, and `make` builds the reader in build/."""
    folder = os.path.dirname(os.path.dirname(__file__))
    installed = os.path.join(folder, _FILE_NAME)
    in_tree = os.path.join(folder, os.pardir, "build", _FILE_NAME)
    return installed if os.path.lexists(installed) else in_tree


def active_path() -> str | None:
    """The file of the reader that GDB is using, if that is one of ours."""
    with open("/proc/self/maps", "rb") as maps:
        files = {line.split(None, 5)[-1].rstrip(b"\n") for line in maps if b"jitsym" in line}
    for path in map(os.fsdecode, files):
        try:
            if ctypes.CDLL(path, os.RTLD_NOLOAD | os.RTLD_LAZY).jitsym_reader_is_active():
                return path
        except (OSError, AttributeError):
            continue
    return None


def load() -> str | None:
    """Loads the reader unless it is in use. Returns why that failed, or None."""
    path = os.environ.get("JITSYM_READER") or _default_path()
    if active_path():
        return None
    if "\n" in path:
        return "the reader's path has a line break in it"
    try:
        gdb.execute("jit-reader-load " + os.path.abspath(path), to_string=True)
    except gdb.error as error:
        if "already loaded" in str(error):
            return "a different JIT reader is loaded, and GDB takes only one"
        return f"cannot load the reader: {error}"
    return None


def reload(run: Runner) -> None:
    """Unloading a reader drops every JIT's symfiles, and loading one walks their lists again."""
    path = active_path()
    if not path:
        return
    gdb.set_convenience_variable(_RELOADING_MARK, 1)
    try:
        run("jit-reader-unload")
        run("jit-reader-load " + path)
    finally:
        gdb.set_convenience_variable(_RELOADING_MARK, None)


def reread_symfiles(run: Runner) -> None:
    """Reloads, and leaves the breakpoints as they were."""
    if not active_path():
        return
    # GDB re-sets breakpoints after each symfile, and disables for good an enabled one whose
    # function has not come back yet. It also forgets which locations were disabled.
    enabled = [point for point in gdb.breakpoints() if point.enabled and text.location(point)]
    switched_off = {
        (point.number, place.address)
        for point in gdb.breakpoints()
        for place in point.locations
        if not place.enabled
    }
    for point in enabled:
        point.enabled = False
    try:
        reload(run)
    finally:
        for point in enabled:
            point.enabled = True
        for point in gdb.breakpoints():
            for place in point.locations:
                if (point.number, place.address) in switched_off:
                    place.enabled = False
