"""Stops the program when code goes to which GDB expects a thread to return.

For `finish`, `next` and a watchpoint on a local, GDB has a breakpoint of its own at a return
address. It never moves that, and would later write the byte that it saved into other code. Only a
stop takes it out, and the library then repairs what it has copied or overwritten."""

from __future__ import annotations

import re
from typing import Callable

import gdb

from . import holds, symfile, text

_ADDRESS = re.compile(r"^-?\d+ .*? (0x\w+)", re.MULTILINE)
_SCOPE = re.compile(r"^(-\d+) +watchpoint scope .*? (0x\w+)", re.MULTILINE)

_scopes: dict[str, tuple[int, gdb.Breakpoint]] = {}  # address and watchpoint, by GDB's number
_doomed: list[gdb.Breakpoint] = []


def on_created(point: gdb.Breakpoint) -> None:
    if point.expression is not None:
        rows = _SCOPE.findall(gdb.execute("maint info breakpoints", to_string=True))
        current = {number: _scopes.get(number, (int(at, 16), point)) for number, at in rows}
        _scopes.clear()
        _scopes.update(current)


def _must_stop(has_gone: Callable[[int], bool]) -> bool:
    _doomed[:] = [point for at, point in _scopes.values() if point.is_valid() and has_gone(at)]
    addresses = [int(each, 16) for each in _ADDRESS.findall(holds.own_breakpoints())]
    if not _doomed and not any(map(has_gone, addresses)):
        return False
    text.say("stopping, as the code that GDB was to return to has been freed or moved")
    return True


def lead_into(gone: list[range]) -> bool:
    """Whether the program must stop, now that this code has gone."""
    return bool(gone) and _must_stop(lambda address: any(address in each for each in gone))


def lead_out_of(file: symfile.Symfile | None, has_functions: bool) -> bool:
    """The same for a symfile that is being replaced, or with no function left, removed."""

    def has_gone(address: int) -> bool:
        if not file or address not in file.header.span or not file.has_had(address):
            return False
        files = [*symfile.all_symfiles(), *[file] * has_functions]
        near = [each for each in files if address in each.header.span]
        return not any(address in code for each in near for code in each.code())

    return bool(file and file.header.magic != symfile.NAMES_VIEW) and _must_stop(has_gone)


def on_stop(_: gdb.StopEvent) -> None:
    while _doomed:
        point = _doomed.pop()
        if point.is_valid():
            text.say(f"watchpoint {point.number} is deleted, as its caller's code has gone")
            point.delete()
