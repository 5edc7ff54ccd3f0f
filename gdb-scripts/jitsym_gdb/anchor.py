"""Putting a symbol file ahead of all symfiles.

GDB searches its files in the order in which they came, except that a separate debug file goes just
before the file that it is for. So an empty *anchor* comes before the symfiles, and the others are
separate debug files of that."""

from __future__ import annotations

import contextlib
import itertools
import os
import pathlib
import tempfile
from typing import Iterator

import gdb

from . import displays, running, side_effects, symbol_files, symfile

_MOST_EMPTY_FILES = 16

_folders: list[tempfile.TemporaryDirectory[str]] = []
_numbers = itertools.count()
_empty_elf = b""
_empty_files: list[str] = []  # of reset_breakpoints
_deleted_displays: list[displays.Display] = []
is_removing = False


def folder() -> str:
    if not _folders or not os.path.isdir(_folders[-1].name):  # a long session may lose it
        _folders.append(symbol_files.make_folder())
    return _folders[-1].name


def objfile() -> gdb.Objfile | None:
    anchors = (symbol_files.objfile(f"{each.name}/anchor.elf") for each in _folders)
    return next(filter(None, anchors), None)


def create(address: int) -> bool:
    """Takes any symfile's address. Returns whether there was no anchor."""
    global _empty_elf
    if objfile():
        return False
    _empty_elf, path = symfile.empty_elf(address), f"{folder()}/anchor.elf"
    if not os.path.exists(path):  # another inferior may have it
        pathlib.Path(path).write_bytes(_empty_elf)
    # The other files inherit the option. GDB tries the units that it has expanded first.
    symbol_files.add(running.execute, path, "-readnow")
    return True


def write(contents: bytes) -> str:
    path = f"{folder()}/{next(_numbers)}.elf"
    pathlib.Path(path).write_bytes(contents)
    return path


def add(path: str) -> None:
    anchor = objfile()
    if anchor:
        anchor.add_separate_debug_file(path)


def owns(file: gdb.Objfile) -> bool:
    return os.path.dirname(symbol_files.path_of(file)) in (each.name for each in _folders)


def _current_line() -> tuple[int, int] | None:
    """The line which `list` and `break LINE` go by: an address near it, and its number."""
    with contextlib.suppress(RuntimeError, UnicodeError):
        (current,) = gdb.decode_line()[1]
        current.symtab.linetable().source_lines()  # fails where GDB 13 and 14 would crash below
        rows = sorted(current.symtab.linetable(), key=lambda row: abs(row.line - current.line))
        for line in (gdb.find_pc_line(row.pc) for row in rows if row.line):
            if line.symtab and line.symtab.filename == current.symtab.filename:
                return int(line.pc), current.line
    return None


@contextlib.contextmanager
def keeping_current_line(run: running.Runner) -> Iterator[None]:
    before = _current_line()
    yield
    if before and _current_line() != before and gdb.find_pc_line(before[0]).symtab:
        address, last_listed = before[0], max(before[1] - 1, 1)
        with contextlib.suppress(gdb.error):
            run(f"list *{address:#x}")
            run(f"list {last_listed},{last_listed}")


def may_remove(run: running.Runner) -> bool:
    """Removing a file frees all displays, and GDB may be waiting for a call in one of them."""
    shown = displays.current(run, folder()) if running.is_in_call() else []
    return not any(side_effects.may_call(each.expression) for each in shown)


def remove(run: running.Runner, paths: list[str]) -> None:
    """This makes GDB forget its displays and its current line. No stop sets that again after a
    call, or for a thread that the user is looking at in non-stop mode."""
    global is_removing
    if not paths:
        return
    _deleted_displays.extend(displays.current(run, folder()))
    is_line_in_use = running.is_in_call() or gdb.parameter("non-stop")
    with keeping_current_line(run) if is_line_in_use else contextlib.nullcontext():
        is_removing = True
        try:
            for path in reversed(paths):
                with contextlib.suppress(gdb.error):  # GDB may fail to plant its breakpoints
                    symbol_files.remove(run, path)
        finally:
            is_removing = False


def restore_displays(run: running.Runner) -> None:
    if _deleted_displays:
        _deleted_displays[:] = displays.restore(run, _deleted_displays, folder())


def reset_breakpoints() -> None:
    """GDB has no command for that, but does it for each new file."""
    with contextlib.suppress(gdb.error, OSError):
        if objfile():
            _empty_files.append(write(_empty_elf))
            add(_empty_files[-1])


def remove_empty_files(run: running.Runner) -> None:
    """Only now and then, since that costs the displays their numbers."""
    if len(_empty_files) >= _MOST_EMPTY_FILES and may_remove(run):
        paths = _empty_files.copy()
        _empty_files.clear()
        remove(run, paths)
