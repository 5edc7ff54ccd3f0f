"""Symbols for new code in the place of a kept symfile. registrar/announce/overrides.h says why.

They go at the next reload, which is as a rule when all threads next stop."""

from __future__ import annotations

from typing import NamedTuple

import gdb

from . import anchor, running, symfile


class Image(NamedTuple):
    output: int
    function: int  # its start; 0 for the blanks
    address: int
    size: int  # with no address, that of the code that has gone


class _Override(NamedTuple):
    path: str
    code: range


_overrides: dict[tuple[int, int], _Override] = {}  # by output and function
_retired: list[_Override] = []
_lingering: list[range] = []  # the code of those that could not be removed in time


def exist() -> bool:
    return bool(_overrides or _retired)


def functions() -> list[int]:
    """The starts of those that have a file, retired or not."""
    return [each.code.start for each in [*_overrides.values(), *_retired] if each.code]


def describe(address: int) -> bool:
    return any(address in each.code for each in _overrides.values())


def lingers_at(address: int) -> bool:
    return any(address in each for each in _lingering)


def is_generated(objfile: gdb.Objfile) -> bool:
    """Whether it is a symfile or an override."""
    return bool(symfile.symfile_address(objfile)) or anchor.owns(objfile)


def add(image: Image) -> None:
    file, key = symfile.at(image.address), (image.output, image.function)
    is_needed = image.function or any(output == image.output for output, _ in _overrides)
    if file and is_needed and key not in _overrides and anchor.objfile():
        path = anchor.write(symfile.read(image.address, image.size))
        _overrides[key] = _Override(path, next(iter(file.code()), range(0)))
        anchor.add(path)


def retire(output: int, gone: range) -> None:
    """Marks for removal the files of the functions that start there."""
    for key in [key for key in _overrides if key[0] == output and key[1] in gone]:
        _retired.append(_overrides.pop(key))


def retired_code() -> list[range]:
    return [each.code for each in _retired]


def let_retired_linger() -> None:
    _lingering[:] = retired_code()


def remove_retired(run: running.Runner) -> None:
    _lingering.clear()
    paths = [each.path for each in _retired]
    _retired.clear()
    anchor.remove(run, paths)


def remove(run: running.Runner) -> None:
    _retired.extend(_overrides.values())
    _overrides.clear()
    remove_retired(run)
