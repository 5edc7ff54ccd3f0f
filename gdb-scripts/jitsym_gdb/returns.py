"""Stops the program when code goes to which GDB expects a thread to return.

For `finish`, `next` and a watchpoint on a local, GDB has a breakpoint of its own at a return
address. It never moves that, and would later write the byte that it saved into other code. Only a
stop takes it out, and the library then repairs what it has copied or overwritten."""

from __future__ import annotations

import contextlib
import re
from typing import Callable

import gdb

from . import holds, running, symfile, text, watches

# The address, and the thread, which GDB 14 and later name in a line below.
_ROW = re.compile(r"^0 .*? (0x\w+)(?:.*(?:\n\t.*)*? thread (?:\d+\.)?(\d+)$)?", re.MULTILINE)

_scopes: list[tuple[gdb.Breakpoint, int]] = []  # watchpoints, with their frames' return addresses
_doomed: list[gdb.Breakpoint] = []
_threads: set[int] = set()  # whose commands must end


def on_created(point: gdb.Breakpoint) -> None:
    with contextlib.suppress(gdb.error, UnicodeError):
        if not watches.has_scope(point):
            return
        frame = gdb.selected_frame()
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        if frame.older():
            _scopes.append((point, frame.older().pc()))


def _must_stop(has_gone: Callable[[int], bool]) -> bool:
    _scopes[:] = [(point, address) for point, address in _scopes if point.is_valid()]
    doomed = [point for point, address in _scopes if has_gone(address)]
    rows = _ROW.findall(holds.own_breakpoints())
    threads = {int(thread or 0) for address, thread in rows if has_gone(int(address, 16))}
    if not doomed and not threads:
        return False
    _doomed.extend(doomed)
    _threads.update(threads)
    text.say("stopping, as the code that GDB was to return to is no longer registered there")
    return True


def must_stop_for_code(gone: list[range]) -> bool:
    """Whether the program must stop, now that this code has gone."""
    return bool(gone) and _must_stop(lambda address: any(address in each for each in gone))


def must_stop_for_symfile(file: symfile.Symfile | None, has_functions: bool) -> bool:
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
    # In non-stop mode, a stop ends the command of only that thread.
    for thread in gdb.selected_inferior().threads() if _threads else []:
        if thread.num in _threads and thread.is_running():
            selected = gdb.selected_thread()
            thread.switch()
            running.at_a_stop("interrupt")
            selected.switch()
    _threads.clear()
