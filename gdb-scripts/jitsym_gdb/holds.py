"""Which symfiles GDB holds pointers into, and so must keep when the library replaces them.

A kept symfile still has its freed functions, and so shadows whatever has come in their place.
While the program runs, overrides make up for that. At a stop, GDB reads all symfiles anew.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import re
from typing import Iterator

import gdb

from . import conditions, frame_holds, global_names, inlined, running, symfile, watches

_MOST_FRAMES = 100
# GDB 13 names the thread in the breakpoint's row, and later ones in a line below it.
_FINISH = re.compile(r"^-?\d+ +finish (?:.*(?:\n\t.*)*? thread (?:\d+\.)?(\d+)$)?", re.MULTILINE)
_CALL = re.compile(r"^-?\d+ +call dummy ", re.MULTILINE)

_stacks: dict[int, list[int]] = {}  # of the latest stop, by thread
_loaded_since_stop: set[int] = set()
_kept: dict[int, symfile.Symfile] = {}
_code_as_read: dict[int, set[range]] = {}  # of the kept symfiles that GDB has read again
_expanded: set[int] = set()  # by expand_duplicates
_has_prompt = False  # while the program runs


def _code_on_stack() -> Iterator[int]:
    frame = gdb.newest_frame()
    innermost = frame.pc()
    while frame:
        # A return address may be a function's end, and on a broken stack it may be 0.
        yield frame.pc() - (frame.pc() not in (innermost, 0))
        frame = frame.older()


def note_stop() -> None:
    if not gdb.parameter("non-stop"):
        _stacks.clear()
    _loaded_since_stop.clear()
    try:
        _stacks[gdb.selected_thread().num] = list(itertools.islice(_code_on_stack(), _MOST_FRAMES))
    except gdb.error:
        _stacks.pop(gdb.selected_thread().num, None)


def note_call() -> None:
    _loaded_since_stop.clear()


def note_loaded(address: int) -> None:
    _loaded_since_stop.add(address)


def note_freed(address: int) -> None:
    _loaded_since_stop.discard(address)
    _kept.pop(address, None)
    _code_as_read.pop(address, None)
    _expanded.discard(address)


def forget() -> None:
    _stacks.clear()
    _kept.clear()
    _code_as_read.clear()


def code_in_use() -> list[int]:
    return sorted(set(itertools.chain(*_stacks.values())))


def _addresses(objfiles: list[gdb.Objfile]) -> set[int]:
    return {symfile.address_of_whole(each) or 0 for each in objfiles if each.is_valid()} - {0}


def _held_by_breakpoints() -> set[int]:
    return _addresses(watches.held_objfiles() + conditions.held_objfiles() + frame_holds.objfiles())


def pins() -> list[int]:
    """Addresses whose symfiles are to stay as they are, as far as possible."""
    wanted = _held_by_breakpoints() | _addresses(global_names.sources())
    headers = filter(None, map(symfile.header_at, wanted))
    return [*code_in_use(), *(header.start for header in headers)]


def own_breakpoints() -> str:
    """Not the user's: until the next re-set, showing those can crash GDB 13 to 18."""
    return running.listing("with print address on -- maint info breakpoints 0")


def has_momentary_breakpoint() -> bool:
    return bool(re.search(r"\bthread \d", own_breakpoints()))


def keeps_any() -> bool:
    return bool(_kept)


def note_prompt(is_running: bool) -> None:
    global _has_prompt
    _has_prompt = is_running


def _is_held_by_a_command(file: symfile.Symfile) -> bool:
    """That is `finish` or a call, or in non-stop mode whatever is done with a stopped thread. While
    the program runs in the background, it may be one like `break +1`."""
    listing = own_breakpoints()
    if _CALL.search(listing):  # the rest of its expression may name anything
        return file.address not in _loaded_since_stop
    threads = _FINISH.findall(listing)
    if gdb.parameter("non-stop"):
        threads += [each.num for each in gdb.selected_inferior().threads() if each.is_stopped()]
    if any(not 0 < len(_stacks.get(int(number or 0), [])) < _MOST_FRAMES for number in threads):
        return file.address not in _loaded_since_stop
    return bool(threads or _has_prompt) and any(pc in file.header.span for pc in code_in_use())


def must_keep(address: int) -> bool:
    file = symfile.at(address)
    if file and (_is_held_by_a_command(file) or address in _held_by_breakpoints()):
        _kept[address] = file
        return True
    return False


def _overlapping(spans: dict[int, tuple[int, int]]) -> Iterator[int]:
    reach = furthest = 0
    for address, (start, end) in sorted(spans.items(), key=lambda item: item[1]):
        if start < reach:
            yield from (furthest, address)
        if end > reach:
            reach, furthest = end, address


def expand_duplicates(spans: dict[int, tuple[int, int]]) -> None:
    """A function can be in a symfile and in its successor. GDB 13 to 18 use the first unit that
    they have expanded, so a later expansion would part a watchpoint from its frame."""
    overlapping = set(_overlapping(spans))
    if overlapping <= _expanded:
        return
    _expanded.update(overlapping)
    files = filter(None, map(symfile.at, overlapping))
    functions = {file.address: file.functions() for file in files}
    copies = collections.Counter(each.start for each in itertools.chain(*functions.values()))
    for objfile in gdb.objfiles():
        for function in functions.get(symfile.symfile_address(objfile) or 0, []):
            if copies[function.start] > 1:
                objfile.lookup_global_symbol(function.name.decode(errors="replace"))


def _freed_code(file: symfile.Symfile) -> list[range]:
    """What GDB may take for a function of the symfile, but is none any more."""
    live = file.code()
    if file.address in _code_as_read:
        return list(_code_as_read[file.address].difference(live))
    ends = [file.header.start, *sorted(each.stop for each in live)]
    starts = [*sorted(each.start for each in live), file.header.end]
    return [range(end, start) for end, start in zip(ends, starts) if end < start]


def shadowed(addresses: list[int]) -> set[int]:
    found: set[int] = set()
    for file in _kept.values():
        inside = [each for each in addresses if each in file.header.span]
        freed = symfile.Ranges(_freed_code(file) if inside else [])
        found.update(each for each in inside if freed.overlap(range(each, each + 1)))
    return found


def _shadows_a_function() -> bool:
    spans = [file.header.span for file in _kept.values()]
    near = [
        file for file in (symfile.all_symfiles() if spans else [])
        if any(symfile.overlap(file.header.span, span) for span in spans)
    ]
    code = symfile.Ranges(each for file in near for each in file.code())
    return any(code.overlap(freed) for file in _kept.values() for freed in _freed_code(file))


def shows_freed_code(lacks_symfiles: bool) -> bool:
    """Rereading renumbers watchpoints, and enters an inlined call that the thread stands before. So
    a freed function may linger for the sake of those, unless it could be taken for new code."""
    has_new_code = lacks_symfiles or bool(_loaded_since_stop)
    held = _held_by_breakpoints()
    lingers = any(
        file.has_erased() and _freed_code(file) and (has_new_code or address not in held)
        for address, file in _kept.items()
    )
    return (lingers and not inlined.is_before_a_call()) or _shadows_a_function()


@contextlib.contextmanager
def rereading() -> Iterator[None]:
    files = filter(None, map(symfile.at, {*_kept, *_code_as_read}))
    code = {file.address: set(file.code()) for file in files}
    yield
    _code_as_read.update(code)
