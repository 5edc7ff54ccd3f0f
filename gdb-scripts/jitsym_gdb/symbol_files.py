"""Giving GDB symbol files from the disk, and taking them back."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile

import gdb

from . import running, text


def make_folder() -> tempfile.TemporaryDirectory[str]:
    """Its name goes into GDB commands, which cannot hold every character. It is also how we know
    our files among GDB's, which it lists by their real paths."""
    parent = os.path.realpath(tempfile.gettempdir())
    is_plain = parent.isascii() and parent.isprintable()
    parent = parent if is_plain else os.path.realpath("/tmp")
    return tempfile.TemporaryDirectory(prefix="jitsym-", dir=parent)


def path_of(file: gdb.Objfile) -> str:
    return text.or_unreadable(lambda: file.username)


def objfile(path: str) -> gdb.Objfile | None:
    return next((each for each in gdb.objfiles() if path_of(each) == path), None)


def _quoted(path: str) -> str:
    return re.sub(r"([^\w/.-])", r"\\\1", path)


def add(run: running.Runner, path: str, option: str = "") -> None:
    run(f"add-symbol-file {option} {_quoted(path)}")


def remove(run: running.Runner, path: str) -> None:
    """This deletes the file, and all of GDB's displays."""
    try:
        if objfile(path):  # the user may have removed it
            run(f"remove-symbol-file {_quoted(path)}")
    finally:
        with contextlib.suppress(OSError):
            os.unlink(path)
