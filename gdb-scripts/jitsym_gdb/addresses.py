"""Disables the breakpoints that cannot follow their code, once that has gone.

GDB leaves one at an address where it is, and would write into whatever comes there next. And Python
cannot see a dprintf, so its locations cannot be kept out of a kept symfile's freed code."""

from __future__ import annotations

import re

import gdb

from . import freed_code, holds, overrides, running, text

_DPRINTF = re.compile(r"^(\d+) +dprintf +\w+ +y (.*(?:\n(?:\D|\1\.).*)*)", re.MULTILINE)
_ENABLED_ADDRESS = re.compile(r"(?:^|\n\d+\.\d+ +y) *(0x\w+)")

_in_generated_code: dict[int, tuple[gdb.Progspace, int]] = {}  # by the breakpoint's number


def _is_generated(address: int) -> bool:
    block = next(freed_code.functions_at(address), None)
    return block is not None and overrides.is_generated(block.function.symtab.objfile)


def _say_disabled(number: int) -> None:
    text.say(f"breakpoint {number} is disabled, as its code has gone")


def check(point: gdb.Breakpoint) -> None:
    """For one whose location starts with `*`."""
    if not running.selected_thread():  # at `detach`, the symfiles go but the code stays
        return
    if not point.enabled or not point.locations:
        _in_generated_code.pop(point.number, None)
        return
    address = point.locations[0].address
    place = gdb.current_progspace(), address
    is_shadowed = holds.shadowed([address]) and not overrides.describe(address)
    if _is_generated(address) and not is_shadowed:
        _in_generated_code[point.number] = place
    elif is_shadowed or _in_generated_code.get(point.number) == place:
        point.enabled = False
        _say_disabled(point.number)


def check_dprintfs() -> None:
    """Only for the time after a re-set, while the program runs."""
    if not holds.keeps_any():
        return
    listing = running.listing("with print address on -- info breakpoints")
    for number, rows in _DPRINTF.findall(listing):
        if holds.shadowed([int(each, 16) for each in _ENABLED_ADDRESS.findall(rows)]):
            gdb.execute(f"disable {number}", to_string=True)
            _say_disabled(number)


def forget() -> None:
    _in_generated_code.clear()
