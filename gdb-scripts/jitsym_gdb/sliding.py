"""Keeps a line breakpoint from stopping in the wrong function.

While the function that holds a line is not compiled yet, GDB moves the breakpoint to the next line
that has code, even in another function: always before GDB 16.3, and always through a reader. Such a
location is disabled here, and GDB replaces it once the right function appears.
"""

from __future__ import annotations

import contextlib

import gdb

from . import symfile, targets

# By breakpoint, address and line. GDB reports a change at every hit, so the verdicts are kept.
_has_slid: dict[tuple[int, int, int], bool] = {}
_disabled_in: dict[int, set[str | None]] = {}


def _starts_after(address: int, line: int) -> bool:
    """Whether the generated function at `address` has no line up to `line` in that file."""
    symtab = gdb.find_pc_line(address).symtab
    block = gdb.block_for_pc(address)
    if not symtab or not block or not symfile.header_of(symtab.objfile):
        return False
    while block.superblock and block.superblock != block.static_block:
        block = block.superblock
    function = block.function
    if function and 0 < function.line <= line and function.symtab.filename == symtab.filename:
        return False
    rows = symtab.linetable()
    return not any(0 < row.line <= line and block.start <= row.pc < block.end for row in rows)


def _check(point: gdb.Breakpoint) -> None:
    target = targets.line_target(point.location or "") if point.visible else None
    if not target:
        return
    disabled = _disabled_in.setdefault(point.number, set())
    for place in point.locations:
        if not place.source:
            continue
        key = (point.number, place.address, place.source[1])
        if key not in _has_slid:
            _has_slid[key] = key[2] > target.line and _starts_after(place.address, target.line)
        if _has_slid[key] and place.enabled:
            if not disabled:
                gdb.write(
                    f"jitsym: breakpoint {point.number} waits for a function"
                    f" that holds line {target.line}.\n"
                )
            disabled.add(place.function)
            place.enabled = False
        elif not _has_slid[key] and not place.enabled and place.function in disabled:
            # GDB carries "disabled" over to a new function of the same name.
            disabled.remove(place.function)
            place.enabled = True


def check(point: gdb.Breakpoint) -> None:
    with contextlib.suppress(UnicodeError):  # such a breakpoint is left as GDB placed it
        _check(point)


def forget() -> None:
    _has_slid.clear()
