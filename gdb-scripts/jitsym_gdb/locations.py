"""Keeps breakpoints in the code that they are meant for.

While the function that holds a line is not compiled yet, GDB moves the breakpoint to the next line
that has code, even in another function: always before GDB 16.3, and always through a reader. It
also sets breakpoints in the freed code of a kept symfile. Such locations are disabled here.

And GDB 13 to 18 disable a whole breakpoint once its function has gone. It is enabled again here.
One at an address they leave alone, and that is disabled here.
"""

from __future__ import annotations

import contextlib
from typing import Iterator

import gdb

from . import freed_code, holds, overrides, symfile, targets, text

# By breakpoint, address and line. GDB reports a change at every hit, so the verdicts are kept.
_has_slid: dict[tuple[int, int, int], bool] = {}
_disabled_in: dict[int, set[str | None]] = {}
_addresses: dict[int, list[int]] = {}
_wanted: set[int] = set()  # the breakpoints that the user has left enabled
_waiting: set[int] = set()
_slid: set[int] = set()
_in_generated_code: set[int] = set()  # of the breakpoints at an address
_warned: set[int] = set()
_may_be_invalid: set[int] = set()  # the condition, in a place that is going
_suspended: set[tuple[int, int]] = set()  # by breakpoint and address
_retained: list[list[gdb.BreakpointLocation]] = []
_is_changing = False


@contextlib.contextmanager
def changing() -> Iterator[None]:
    """For changes to breakpoints that are not the user's."""
    global _is_changing
    outer, _is_changing = _is_changing, True
    try:
        yield
    finally:
        _is_changing = outer


def retain() -> None:
    """For the time before a re-set. GDB 14 to 18 report a breakpoint's new locations while they
    still use the old ones, which disabling a new one would free."""
    _retained[:] = [point.locations for point in gdb.breakpoints()]


def is_wanted(point: gdb.Breakpoint) -> bool:
    return point.enabled or point.number in _wanted


def note_change(point: gdb.Breakpoint) -> bool:
    """Returns whether the change may be the user's. GDB's own disabling is reported only together
    with a later change of locations."""
    addresses = [place.address for place in point.locations]
    has_moved = _addresses.get(point.number, addresses) != addresses
    _addresses[point.number] = addresses
    if _is_changing:
        return False
    if point.enabled:
        _wanted.add(point.number)
    # GDB 18 also reports that code has come back at the same address.
    elif not has_moved and not (point.number in _waiting and _resolves(point)):
        _wanted.discard(point.number)
    return True


def _resolves(point: gdb.Breakpoint) -> bool:
    location = point.location or ""
    try:
        if not point.locations:
            return False
        # In GDB 13, an error in an address escapes from decode_line past Python, and crashes it.
        if location.startswith("*"):
            return gdb.parse_and_eval(location[1:]) is not None
        return bool(gdb.decode_line(location)[1])
    except (gdb.error, UnicodeError):
        return False


def enable_again() -> None:
    for point in gdb.breakpoints():
        if point.enabled or point.number not in _wanted or point.type not in targets.CODE_TYPES:
            continue
        if _resolves(point):
            _waiting.discard(point.number)
            with changing():
                point.enabled = True
        elif point.number not in _waiting:
            _waiting.add(point.number)
            gdb.write(f"jitsym: breakpoint {point.number} waits for its code to come back.\n")


def _lacks(address: int, line: int) -> bool:
    """Whether the generated function at `address` has no line up to `line` in that file. One with
    exact lines must have that very line."""
    symtab = gdb.find_pc_line(address).symtab
    block = gdb.block_for_pc(address)
    if not symtab or not block or not (
        symfile.header_of(symtab.objfile) or overrides.describe(address)
    ):
        return False
    while block.superblock and block.superblock != block.static_block:
        block = block.superblock
    whole = symfile.at(symfile.symfile_address(symtab.objfile) or 0)
    lines = (row.line for row in symtab.linetable() if block.start <= row.pc < block.end)
    if whole and whole.has_exact_lines(address):
        return line not in lines
    function = block.function
    if function and 0 < function.line <= line and function.symtab.filename == symtab.filename:
        return False
    return not any(0 < found <= line for found in lines)


def _has_slid_to(point: gdb.Breakpoint, place: gdb.BreakpointLocation) -> bool:
    target = targets.line_target(point.location or "")
    if not target or not place.source:
        return False
    key = (point.number, place.address, place.source[1])
    if key not in _has_slid:
        _has_slid[key] = key[2] > target.line and _lacks(place.address, target.line)
        if _has_slid[key] and point.number not in _slid:
            _slid.add(point.number)
            gdb.write(
                f"jitsym: breakpoint {point.number} waits for a function"
                f" that holds line {target.line}.\n"
            )
    return _has_slid[key]


def _check(point: gdb.Breakpoint) -> None:
    in_freed_code = freed_code.locations_of(point)
    if in_freed_code and point.number not in _warned and gdb.parameter("non-stop"):
        _warned.add(point.number)
        text.say(f"breakpoint {point.number} is off in reused memory until all threads stop")
    disabled = _disabled_in.setdefault(point.number, set())
    still_wrong = set()
    for place in point.locations:
        if place.address in in_freed_code or _has_slid_to(point, place):
            still_wrong.add(place.function)
            if place.enabled:
                disabled.add(place.function)
                place.enabled = False
        elif not place.enabled and place.function in disabled:
            # GDB carries "disabled" over to a new function of the same name.
            try:
                place.enabled = True
            except gdb.error:  # its condition is invalid here, perhaps only for now
                still_wrong.add(place.function)
    disabled &= still_wrong


def _is_generated(address: int) -> bool:
    block = gdb.block_for_pc(address)
    while block is not None and not block.function:
        block = block.superblock
    return bool(
        block is not None
        and symfile.symfile_address(block.function.symtab.objfile)
        and not holds.shadowed([address])
    )


def _check_address(point: gdb.Breakpoint) -> None:
    """GDB leaves it where it is, and would write into whatever comes there next."""
    if not point.enabled or not point.locations:
        _in_generated_code.discard(point.number)
    elif _is_generated(point.locations[0].address):
        _in_generated_code.add(point.number)
    elif point.number in _in_generated_code:
        _wanted.discard(point.number)
        point.enabled = False
        gdb.write(f"jitsym: breakpoint {point.number} is disabled, as its code has gone.\n")


def check(point: gdb.Breakpoint) -> None:
    if not point.visible or point.type not in targets.CODE_TYPES:
        return
    if targets.is_address(point):
        _check_address(point)
        return
    with changing(), contextlib.suppress(UnicodeError):  # such a one is left as GDB placed it
        _check(point)


def read_conditions_again(start: int, end: int) -> None:
    """For a symfile that is going. Another thread may test a condition before the next re-set."""
    for point in gdb.breakpoints():
        if point.type not in targets.CODE_TYPES:
            continue
        with changing(), contextlib.suppress(gdb.error, UnicodeError):
            if point.condition and any(start <= place.address < end for place in point.locations):
                point.condition = point.condition
                if len(point.locations) > 1:
                    _may_be_invalid.add(point.number)


def validate_conditions() -> None:
    """For the time after a re-set, in which GDB 13 to 18 pass "the condition is invalid" on from a
    location that has gone to any in a function of that name."""
    for point in gdb.breakpoints() if _may_be_invalid else []:
        with changing(), contextlib.suppress(gdb.error, UnicodeError):
            if point.number in _may_be_invalid:
                point.condition = point.condition
    _may_be_invalid.clear()


def suspend(start: int, end: int) -> None:
    """Disables the locations in code that is being patched, until the next call. At a stop, GDB
    would write the bytes that it has saved over the patch."""
    earlier = _suspended.copy()
    _suspended.clear()
    for point in gdb.breakpoints():
        for place in point.locations if point.type in targets.CODE_TYPES else []:
            with changing(), contextlib.suppress(gdb.error, UnicodeError):
                if (point.number, place.address) in earlier:
                    place.enabled = True
                elif place.enabled and start <= place.address < end:
                    _suspended.add((point.number, place.address))
                    place.enabled = False


def forget() -> None:
    if _suspended:
        suspend(0, 0)
    _has_slid.clear()
    _in_generated_code.clear()
    _retained.clear()
