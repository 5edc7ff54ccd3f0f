"""Symbols for new code in the place of a kept symfile. registrar/announce/overrides.h says why.

GDB searches its files in the order in which they came, except that a separate debug file goes just
before the file that it is for. So an empty *anchor* comes before the symfiles, and each override is
a separate debug file of that. None outlasts the next stop."""

from __future__ import annotations

import contextlib
import itertools
import os
import pathlib
import tempfile
from typing import NamedTuple

import gdb

from . import displays, running, symbol_files, symfile


class Image(NamedTuple):
    output: int
    address: int  # 0: none is needed any more
    size: int


class Override(NamedTuple):
    path: str
    output: int
    code: symfile.Ranges


_overrides: list[Override] = []  # in GDB's order
_folders: list[tempfile.TemporaryDirectory[str]] = []
_numbers = itertools.count()
_deleted_displays: list[displays.Display] = []
is_removing = False


def _folder() -> str:
    if not _folders or not os.path.isdir(_folders[-1].name):  # a long session may lose it
        _folders.append(symbol_files.make_folder())
    return _folders[-1].name


def _anchor() -> gdb.Objfile | None:
    anchors = (symbol_files.objfile(f"{each.name}/anchor.elf") for each in _folders)
    return next((each.owner or each for each in anchors if each), None)  # see reset_breakpoints


def set_anchor(address: int) -> bool:
    """Takes any symfile's address. Returns whether there was no anchor."""
    if _anchor():
        return False
    path = f"{_folder()}/anchor.elf"
    if not os.path.exists(path):  # another inferior may have it
        pathlib.Path(path).write_bytes(symfile.empty_elf(address))
    # The overrides inherit the option. GDB tries the units that it has expanded first.
    symbol_files.add(running.execute, path, "-readnow")
    return True


def reset_breakpoints() -> None:
    """GDB has no command for that, but does it for each new file."""
    anchor = _anchor()
    if anchor:
        with contextlib.suppress(gdb.error):
            anchor.add_separate_debug_file(anchor.filename)


def exist() -> bool:
    return bool(_overrides)


def describe(address: int) -> bool:
    return any(each.code.overlap(range(address, address + 1)) for each in _overrides)


def is_generated(objfile: gdb.Objfile) -> bool:
    """Whether it is a symfile or an override."""
    paths = [each.path for each in _overrides]
    return bool(symfile.symfile_address(objfile)) or symbol_files.path_of(objfile) in paths


def add(image: Image) -> None:
    file, anchor = symfile.at(image.address), _anchor()
    if not file or not anchor:
        return
    path = f"{_folder()}/{next(_numbers)}.elf"
    pathlib.Path(path).write_bytes(symfile.read(image.address, image.size))
    _overrides.append(Override(path, image.output, symfile.Ranges(file.code())))
    anchor.add_separate_debug_file(path)


def of(output: int) -> list[Override]:
    return [each for each in _overrides if each.output == output]


def remove(run: running.Runner, going: list[Override] | None = None) -> None:
    """All, if none are given."""
    global is_removing
    for each in _overrides.copy() if going is None else going:
        _deleted_displays.extend(displays.current(run, _folder()))
        _overrides.remove(each)
        is_removing = True
        try:
            with contextlib.suppress(gdb.error):  # at an exec, GDB cannot plant its breakpoints
                symbol_files.remove(run, each.path)
        finally:
            is_removing = False


def restore_displays(run: running.Runner) -> None:
    if _deleted_displays:
        displays.restore(run, _deleted_displays, _folder())
        _deleted_displays.clear()
