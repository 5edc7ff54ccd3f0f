"""Which symfiles GDB holds pointers into, and so must keep when the library replaces them.

A kept symfile still shows its freed functions. Breakpoints are kept out of those, and once new code
has taken their place, GDB must read all symfiles again."""

from __future__ import annotations

import itertools
import re
from typing import Iterator

import gdb

from . import symfile, watches

_MOST_FRAMES = 100
_COMMAND = re.compile(r"^-?\d+ +(?:finish|call dummy) .*?(?:thread (?:\d+\.)?(\d+))?$", re.M)

_stacks: dict[int, list[int]] = {}  # of the latest stop, by thread
_callees: list[int] = []
_loaded_since_stop: set[int] = set()
_kept: dict[int, symfile.Symfile] = {}


def _code_on_stack() -> Iterator[int]:
    frame = gdb.newest_frame()
    innermost = frame.pc()
    while frame:
        yield frame.pc() - (frame.pc() != innermost)  # a return address may be a function's end
        frame = frame.older()


def note_stop() -> None:
    if not gdb.parameter("non-stop"):
        _stacks.clear()
        _callees.clear()
    _loaded_since_stop.clear()
    try:
        _stacks[gdb.selected_thread().num] = list(itertools.islice(_code_on_stack(), _MOST_FRAMES))
    except gdb.error:
        _stacks.pop(gdb.selected_thread().num, None)


def note_call(address: int) -> None:
    if address not in _callees:
        _callees.append(address)
    _loaded_since_stop.clear()


def note_loaded(address: int) -> None:
    _loaded_since_stop.add(address)


def note_freed(address: int) -> None:
    _loaded_since_stop.discard(address)
    _kept.pop(address, None)


def forget() -> None:
    _stacks.clear()
    _callees.clear()
    _kept.clear()


def code_in_use() -> list[int]:
    return sorted({*_callees, *itertools.chain(*_stacks.values())})


def _is_held_by_a_command(file: symfile.Symfile) -> bool:
    """That is `finish` or a call, or in non-stop mode whatever is done with a stopped thread."""
    # Only a command's own: until the next re-set, showing the user's can crash GDB 13 to 18.
    threads = _COMMAND.findall(gdb.execute("maint info breakpoints 0", to_string=True))
    if gdb.parameter("non-stop"):
        threads += [each.num for each in gdb.selected_inferior().threads() if each.is_stopped()]
    if any(not 0 < len(_stacks.get(int(number or 0), [])) < _MOST_FRAMES for number in threads):
        return file.address not in _loaded_since_stop
    return bool(threads) and any(file.header.start <= pc < file.header.end for pc in code_in_use())


def must_keep(address: int) -> bool:
    file = symfile.at(address)
    if file and (_is_held_by_a_command(file) or watches.use(address)):
        _kept[address] = file
        return True
    return False


def freed_code() -> list[range]:
    """Where GDB still sees functions that have gone."""
    return [place for file in _kept.values() for place in file.freed_code()]


def refilled(places: list[range], starts: set[int] | None = None) -> bool:
    """Whether new code lies there: any, or that of the functions at `starts`."""
    if not places:
        return False
    low, high = min(each.start for each in places), max(each.stop for each in places)
    live = symfile.Ranges(
        function
        for file in symfile.all_symfiles()
        if file.header.start < high and low < file.header.end
        for function in file.code()
        if starts is None or function.start in starts
    )
    return any(map(live.overlap, places))
