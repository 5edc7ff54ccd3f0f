"""Loading jitsym-reader.so, and using it to make GDB read the process's symfiles."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
from typing import Callable

import gdb

from . import anchor, inlined, overrides, running, text
from .running import Runner

_FILE_NAME = "jitsym-reader.so"
# Tells the reader that GDB holds no symfiles, so that it runs no commands of its own to drop them.
_RELOADING_MARK = "_jitsym_reloading"
_UNSEEN_BY_PYTHON = re.compile(r"^(\d+) +(?:dprintf|[\w ]*tracepoint) +\w+ +y ", re.MULTILINE)
_ENABLE_COUNT = re.compile(
    r"^(\d+) +[\w ]+? dis +y .*(?:\n\t.*)*?\n\tdisable after \w+ (\d+) hits", re.MULTILINE
)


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


def _load_again(run: Runner, unload: Callable[[], None]) -> None:
    """Loading a reader makes GDB walk each JIT's list, and read the entries that it lacks."""
    path = active_path()
    if not path:
        return
    gdb.set_convenience_variable(_RELOADING_MARK, 1)
    try:
        unload()
    finally:
        if not active_path():
            run("jit-reader-load " + path)
        gdb.set_convenience_variable(_RELOADING_MARK, None)


def reload(run: Runner) -> None:
    """Unloading a reader drops every JIT's symfiles."""
    _load_again(run, lambda: run("jit-reader-unload"))


def read_new_symfiles(run: Runner) -> None:
    """Only the current inferior loses its symfiles, so the unloading is done in an empty one.
    Removing that deletes GDB's displays, and its current source line."""

    def unload_elsewhere() -> None:
        thread = gdb.selected_thread()
        run("add-inferior -no-connection")
        empty = max(inferior.num for inferior in gdb.inferiors())
        try:
            run(f"with suppress-cli-notifications on -- inferior {running.number(empty)}")
            run("jit-reader-unload")
        finally:
            thread.switch()
            run(f"remove-inferiors {empty}")

    _load_again(run, unload_elsewhere)


def _settings_beyond_python(run: Runner) -> tuple[list[str], list[tuple[str, str]]]:
    """The enabled dprintfs and tracepoints, and the count of each `enable count`."""
    listing = ""
    with contextlib.suppress(OSError):
        listing = running.output_of(run, "info breakpoints", anchor.folder())
    return _UNSEEN_BY_PYTHON.findall(listing), _ENABLE_COUNT.findall(listing)


def reread_symfiles(run: Runner) -> None:
    """Reloads, and leaves the breakpoints as they were."""
    if not active_path():
        return
    inlined.forget_calls(run)
    # GDB re-sets breakpoints after each symfile, and disables for good an enabled one whose
    # function has not come back yet. It also forgets which locations were disabled.
    enabled = [point for point in gdb.breakpoints() if point.enabled and text.location(point)]
    switched_off = {
        (point.number, place.address)
        for point in enabled
        for place in point.locations
        if not place.enabled
    }
    others, counts = _settings_beyond_python(run)
    for point in enabled:
        point.enabled = False
    for number in others:
        run(f"disable {number}")
    try:
        overrides.remove(run)
        reload(run)
    finally:
        for point in enabled:
            point.enabled = True
            for place in point.locations:
                if (point.number, place.address) in switched_off:
                    place.enabled = False
        for number in others:
            run(f"enable {number}")
        for number, count in counts:
            run(f"enable count {count} {number}")
