"""Symbols for new code in the place of a kept symfile. registrar/announce/overrides.h says why.

GDB searches its files in the order in which they came, except that a separate debug file goes just
before the file that it is for. So an empty *anchor* comes before the symfiles, and each override is
a separate debug file of that. None outlasts the next time that all threads stop."""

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
    function: int  # its start; 0 for the blanks
    address: int
    size: int  # with no address, that of the code that has gone


class _Override(NamedTuple):
    path: str
    code: range


_MOST_SPENT = 16

_overrides: dict[tuple[int, int], _Override] = {}  # by output and function
_retired: list[_Override] = []
_spent: list[_Override] = []  # the empty files of reset_breakpoints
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
    return next(filter(None, anchors), None)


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
    anchor, path = _anchor(), f"{_folder()}/{next(_numbers)}.elf"
    if anchor:
        with contextlib.suppress(gdb.error, OSError):
            pathlib.Path(path).write_bytes(pathlib.Path(anchor.filename).read_bytes())
            _spent.append(_Override(path, range(0)))
            anchor.add_separate_debug_file(path)


def remove_spent(run: running.Runner) -> None:
    """Only now and then, since that costs the displays their numbers."""
    if len(_spent) >= _MOST_SPENT and not _retired:
        _retired.extend(_spent)
        _spent.clear()
        remove_retired(run)


def exist() -> bool:
    return bool(_overrides or _retired)


def functions() -> list[int]:
    """The starts of those that have a file, retired or not."""
    return [each.code.start for each in [*_overrides.values(), *_retired] if each.code]


def describe(address: int) -> bool:
    return any(address in each.code for each in _overrides.values())


def is_generated(objfile: gdb.Objfile) -> bool:
    """Whether it is a symfile or an override."""
    folder = os.path.dirname(symbol_files.path_of(objfile))
    return bool(symfile.symfile_address(objfile)) or any(folder == each.name for each in _folders)


def retire(output: int, gone: range) -> None:
    """Marks for removal the files of the functions that start there."""
    for key in [key for key in _overrides if key[0] == output and key[1] in gone]:
        _retired.append(_overrides.pop(key))


def retired_code() -> list[range]:
    return [each.code for each in _retired]


def add(image: Image) -> None:
    file, anchor = symfile.at(image.address), _anchor()
    is_needed = image.function or any(output == image.output for output, _ in _overrides)
    if not file or not anchor or not is_needed or (image.output, image.function) in _overrides:
        return
    path = f"{_folder()}/{next(_numbers)}.elf"
    pathlib.Path(path).write_bytes(symfile.read(image.address, image.size))
    _overrides[image.output, image.function] = _Override(path, next(iter(file.code()), range(0)))
    anchor.add_separate_debug_file(path)


def _address_of_current_line() -> int | None:
    """That is the line which `list` and `break LINE` go by."""
    with contextlib.suppress(gdb.error, UnicodeError):
        (current,) = gdb.decode_line()[1]
        rows = sorted(current.symtab.linetable(), key=lambda row: abs(row.line - current.line))
        for line in (gdb.find_pc_line(row.pc) for row in rows if row.line):
            if line.symtab and line.symtab.filename == current.symtab.filename:
                return int(line.pc)
    return None


def remove_retired(run: running.Runner) -> None:
    """This makes GDB forget its displays and its current line. In non-stop mode, the user may be
    looking at another thread meanwhile."""
    global is_removing
    if not _retired:
        return
    _deleted_displays.extend(displays.current(run, _folder()))
    line = _address_of_current_line() if gdb.parameter("non-stop") else None
    is_removing = True
    try:
        while _retired:
            with contextlib.suppress(gdb.error):  # at an exec, GDB cannot plant its breakpoints
                symbol_files.remove(run, _retired.pop().path)
    finally:
        is_removing = False
    if line and gdb.find_pc_line(line).symtab:
        with contextlib.suppress(gdb.error):
            run(f"list *{line:#x}")


def remove(run: running.Runner) -> None:
    _retired.extend(_overrides.values())
    _overrides.clear()
    remove_retired(run)


def restore_displays(run: running.Runner) -> None:
    if _deleted_displays:
        _deleted_displays[:] = displays.restore(run, _deleted_displays, _folder())
