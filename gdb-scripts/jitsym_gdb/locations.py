"""Keeps breakpoints in the code that they are meant for.

While the function that holds a line is not compiled yet, GDB moves the breakpoint to the next line
that has code, even in another function: always before GDB 16.3, and always through a reader. It
also sets breakpoints in the freed code of a kept symfile. Such locations are disabled here.
"""

from __future__ import annotations

import contextlib

import gdb

from . import addresses, anchor, freed_code, overrides, symfile, targets, text
from .waiting import changing

# By breakpoint, address and line. GDB reports a change at every hit, so the verdicts are kept.
_has_slid: dict[tuple[int, int, int], bool] = {}
_disabled_in: dict[int, set[str | None]] = {}
_slid: set[int] = set()
_may_be_invalid: set[int] = set()  # the condition, in a place that is going
_left_off: set[tuple[int, int]] = set()  # by the user; by breakpoint and address
_suspended: set[tuple[int, int]] = set()
_retained: list[list[gdb.BreakpointLocation]] = []


def retain() -> None:
    """For the time before a re-set. GDB 14 to 18 report a breakpoint's new locations while they
    still use the old ones, which disabling a new one would free."""
    _retained[:] = [point.locations for point in gdb.breakpoints()]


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
    disabled = _disabled_in.setdefault(point.number, set())
    still_wrong = set()
    for place in point.locations:
        if place.address in in_freed_code or _has_slid_to(point, place):
            still_wrong.add(place.function)
            if place.enabled:
                disabled.add(place.function)
                place.enabled = False
        elif place.enabled:
            _left_off.discard((point.number, place.address))
        elif place.function not in disabled:
            _left_off.add((point.number, place.address))
        elif (point.number, place.address) not in _left_off:
            # GDB carries "disabled" over to a new function of the same name.
            try:
                place.enabled = True
            except gdb.error:  # its condition is invalid here, perhaps only for now
                still_wrong.add(place.function)
    disabled &= still_wrong


def check(point: gdb.Breakpoint) -> None:
    if not point.visible or point.type not in targets.CODE_TYPES:
        return
    if text.location(point).lstrip().startswith("*"):
        addresses.check(point)
        return
    with changing(), contextlib.suppress(UnicodeError):  # such a one is left as GDB placed it
        _check(point)


def _has_line_elsewhere(point: gdb.Breakpoint, start: int, end: int) -> bool:
    with contextlib.suppress(gdb.error):
        return point.type in targets.CODE_TYPES and any(
            start <= place.address < end and gdb.find_pc_line(place.address).symtab
            for place in point.locations
        )
    return True


def part_from(start: int, end: int) -> None:
    """For a symfile that GDB is freeing, and no longer searches. GDB 16 to 18 go on to fail an
    assertion if a location has its name from that and its line from another file."""
    if int(gdb.VERSION.partition(".")[0].split()[-1]) < 16:
        return
    points = [each for each in gdb.breakpoints() if _has_line_elsewhere(each, start, end)]
    enabled = [each for each in points if each.enabled]
    if points:
        anchor.reset_breakpoints()
    # One whose function has gone is only disabled at first, and loses its locations next time.
    if not all(each.enabled for each in enabled):
        anchor.reset_breakpoints()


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
    _retained.clear()
